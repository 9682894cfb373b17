#include "heap/looks/runtime_wording.h"

#include <algorithm>
#include <array>

namespace heaptap::looks {
namespace {

constexpr std::string_view kGoAdvice =
    "heaptap cannot read Go's objects. If the program serves net/http/pprof, `go tool pprof "
    "http://HOST/debug/pprof/heap` names the code that allocated them, and /debug/pprof/goroutine?debug=1 counts the "
    "goroutines.";
constexpr std::string_view kJavaAdvice =
    "heaptap cannot read Java's objects. `jstat -gc PID 10s` shows whether the old generation (OU) still rises after "
    "collections. `jcmd PID GC.class_histogram` lists the objects, and pauses the JVM meanwhile.";
constexpr std::string_view kV8Advice =
    "heaptap cannot read V8's objects. In Node, `kill -USR1 PID` opens the inspector on loopback, where a "
    "heap "
    "snapshot lists them. Taking one pauses the process for seconds, and needs about twice the heap's size again.";

constexpr std::array<RuntimeWording, 12> kRuntimeWordings{{
    {census::kGoHeap, "the Go heap", kGoAdvice},
    {census::kGoTables, "the Go runtime's tables",
     "They grow with the Go heap, and never shrink. If the program serves net/http/pprof, "
     "`go tool pprof http://HOST/debug/pprof/heap` shows what fills that."},
    {census::kGoOrOther, "the Go heap and other mappings, which could not be told apart", kGoAdvice},
    {census::kJavaHeap, "the Java heap", kJavaAdvice},
    {census::kMetaspace, "the JVM's Metaspace",
     "It holds classes, and grows while more are loaded than unloaded. `jcmd PID VM.classloader_stats` shows the class "
     "loaders that pile up, and pauses the JVM briefly."},
    {census::kJvmCode, "the JVM code cache",
     "It fills as methods are compiled, up to -XX:ReservedCodeCacheSize. `jcmd PID Compiler.codecache` shows its use."},
    {census::kJvmTables, "the JVM's own tables",
     "Most are the collector's, and follow the size of the Java heap. Memory that a native library maps for itself is "
     "counted here too. `jcmd PID VM.native_memory` gives the JVM's share, if it was started with "
     "-XX:NativeMemoryTracking=summary."},
    {census::kJavaOrOther, "the Java heap and other mappings, which could not be told apart", kJavaAdvice},
    {census::kV8Heap, "the V8 heap", kV8Advice},
    {census::kV8OrOther, "the V8 heap and other mappings, which could not be told apart", kV8Advice},
    {census::kRubyHeap, "the Ruby heap",
     "heaptap cannot read Ruby's objects. In the process, `GC.stat(:old_objects)` shows whether more and more survive, "
     "and `ObjectSpace.dump_all` from the library objspace lists them with their references, pausing it meanwhile."},
    {census::kPhpHeap, "the PHP heap",
     "heaptap cannot read PHP's objects. In the script, `memory_get_usage()` after `gc_collect_cycles()` shows what "
     "each "
     "request or job leaves behind."},
}};

}  // namespace

const RuntimeWording* runtime_wording(const census::Finding& finding) {
    if (finding.kind != census::Kind::Runtime || finding.type_count != 0) return nullptr;
    const auto* found = std::ranges::find(kRuntimeWordings, finding.type, &RuntimeWording::type);
    return found == kRuntimeWordings.end() ? nullptr : found;
}

}  // namespace heaptap::looks
