#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::go {

constexpr std::string_view kGoAdvice =
    "heaptap cannot read Go's objects. If the program serves net/http/pprof, `go tool pprof "
    "http://HOST/debug/pprof/heap` names the code that allocated them, and /debug/pprof/goroutine?debug=1 counts the "
    "goroutines.";
inline constexpr RuntimePart kGoHeap{
    .name = "Go heap", .in_words = "the Go heap", .advice = kGoAdvice, .follows_collector = true};
inline constexpr RuntimePart kGoTables{
    .name = "Go runtime's tables",
    .in_words = "the Go runtime's tables",
    .advice =
        "They grow with the Go heap, and never shrink. If the program serves net/http/pprof, `go tool pprof "
        "http://HOST/debug/pprof/heap` shows what fills that.",
    .follows_collector = true};
/// All the unnamed anonymous memory of a process in which the heap was not found.
inline constexpr RuntimePart kGoOrOther{.name = "Go heap and other mappings",
                                        .in_words = "the Go heap and other mappings, which could not be told apart",
                                        .advice = kGoAdvice,
                                        .follows_collector = true};
inline constexpr std::array kParts{&kGoHeap, &kGoTables, &kGoOrOther};

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded);

inline constexpr Runtime kRuntime{.title = "Go", .finder = recognise, .parts = kParts, .collected_heap = &kGoHeap};

}  // namespace heaptap::go
