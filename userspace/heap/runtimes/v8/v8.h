#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::v8 {

RuntimeDescription describe(const LoadedRuntime& runtime);
std::vector<SourceFrame> name(const RuntimeDescription& description, MemoryReader& memory, std::uint64_t frame);

inline constexpr FrameReader kFrames{
    .kind = RUNTIME_V8,
    .first_code = CODE_JAVASCRIPT,
    .last_code = CODE_JAVASCRIPT,
    .module = "[javascript]",
    .mark = "_ZN2v82V810GetVersionEv",
    .describe = describe,
    .note_if_unreadable =
        "Its V8 does not describe its objects in a way that heaptap reads. For JavaScript frames, start it with "
        "--perf-basic-prof --interpreted-frames-native-stack.",
    .name = name};

constexpr std::string_view kV8Advice =
    "heaptap cannot read V8's objects. In Node, `kill -USR1 PID` opens the inspector on loopback, where a heap "
    "snapshot lists them. Taking one pauses the process for seconds, and needs about twice the heap's size again.";
inline constexpr RuntimePart kV8Heap{
    .name = "V8 heap", .in_words = "the V8 heap", .advice = kV8Advice, .follows_collector = true};
/// All the unnamed anonymous memory of a process in which the heap was not found.
inline constexpr RuntimePart kV8OrOther{.name = "V8 heap and other mappings",
                                        .in_words = "the V8 heap and other mappings, which could not be told apart",
                                        .advice = kV8Advice,
                                        .follows_collector = true};
inline constexpr std::array kParts{&kV8Heap, &kV8OrOther};

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded);
std::unique_ptr<MemoryFinder> recognise_by_name(std::string_view file);

inline constexpr Runtime kRuntime{.title = "V8",
                                  .file_stems = {"node", "libnode"},
                                  .library = "libnode.",
                                  .frames = &kFrames,
                                  .finder = recognise,
                                  .finder_by_name = recognise_by_name,
                                  .parts = kParts,
                                  .collected_heap = &kV8Heap};

}  // namespace heaptap::v8
