#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::hotspot {

RuntimeDescription describe(const LoadedRuntime& runtime);
std::vector<SourceFrame> name(const RuntimeDescription& description, MemoryReader& memory, std::uint64_t frame);

inline constexpr FrameReader kFrames{
    .kind = RUNTIME_HOTSPOT,
    .first_code = CODE_JAVA_INTERPRETED,
    .last_code = CODE_JAVA_COMPILED,
    .module = "[java]",
    .mark = "gHotSpotVMStructs",
    .describe = describe,
    .note_if_unreadable =
        "Its JVM's tables could not be read. For Java frames, start it with -XX:+PreserveFramePointer, and run "
        "`jcmd PID Compiler.perfmap` while it is traced.",
    .name = name};

constexpr std::string_view kJavaAdvice =
    "heaptap cannot read Java's objects. `jstat -gc PID 10s` shows whether the old generation (OU) still rises after "
    "collections. `jcmd PID GC.class_histogram` lists the objects, and pauses the JVM meanwhile.";
/// ZGC keeps the heap in a memfd.
inline constexpr RuntimePart kJavaHeap{.name = "Java heap",
                                       .in_words = "the Java heap",
                                       .advice = kJavaAdvice,
                                       .follows_collector = true,
                                       .backing_file = "/memfd:java_heap"};
inline constexpr RuntimePart kMetaspace{
    .name = "Metaspace",
    .in_words = "the JVM's Metaspace",
    .advice =
        "It holds classes, and grows while more are loaded than unloaded. `jcmd PID VM.classloader_stats` shows the "
        "class loaders that pile up, and pauses the JVM briefly.",
    .has_fresh_pages = true};
inline constexpr RuntimePart kJvmCode{.name = "JVM code cache",
                                      .in_words = "the JVM code cache",
                                      .advice =
                                          "It fills as methods are compiled, up to -XX:ReservedCodeCacheSize. `jcmd "
                                          "PID Compiler.codecache` shows its use.",
                                      .follows_collector = true};
inline constexpr RuntimePart kJvmTables{
    .name = "JVM's own tables",
    .in_words = "the JVM's own tables",
    .advice =
        "Most are the collector's, and follow the size of the Java heap. Memory that a native library maps for itself "
        "is counted here too. `jcmd PID VM.native_memory` gives the JVM's share, if it was started with "
        "-XX:NativeMemoryTracking=summary.",
    .follows_collector = true,
    .yields_to_unread_heap = true};
/// All the unnamed anonymous memory of a process in which the heap was not found.
inline constexpr RuntimePart kJavaOrOther{.name = "Java heap and other mappings",
                                          .in_words = "the Java heap and other mappings, which could not be told apart",
                                          .advice = kJavaAdvice,
                                          .follows_collector = true};
inline constexpr std::array kParts{&kJavaHeap, &kMetaspace, &kJvmCode, &kJvmTables, &kJavaOrOther};

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded);
/// Without libjvm's tables, the finder finds only ZGC's heap.
std::unique_ptr<MemoryFinder> recognise_by_name(std::string_view file);

inline constexpr Runtime kRuntime{.title = "the JVM",
                                  .file_stems = {"libjvm"},
                                  .library = "libjvm.",
                                  .frames = &kFrames,
                                  .finder = recognise,
                                  .finder_by_name = recognise_by_name,
                                  .parts = kParts,
                                  .collected_heap = &kJavaHeap};

/// The indexes of RuntimeDescription::fields. Those that only some versions have are -1 in the others.
enum Field : std::uint8_t {
    kMajorVersion,
    kBlobHeaderSize,
    kNmethodBytes,
    kMethod,
    kConstants,
    kConstMethodSize,
    kConstMethodFlags,
    kCodeSize,
    kNameIndex,
    kPoolBytes,
    kPoolHolder,
    kSourceFileIndex,
    kClassName,
    kSymbolLength,
    kSymbolBody,
    kPcDescBytes,
    kScopesPcsOffset,
    kFirstOptional,
    kCodeBegin = kFirstOptional,  // up to 22
    kScopesDataBegin,
    kDependenciesOffset,
    kCodeOffset,  // from 23
    kImmutableData,
    kScopesDataOffset,
    kDataOffset,
    kMetadataOffset,  // up to 24
    kMutableData,     // from 25
    kRelocationSize,
    kFields,
};

}  // namespace heaptap::hotspot
