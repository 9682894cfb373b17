#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::v8 {

RuntimeDescription describe(const LoadedRuntime& runtime);
std::vector<SourceFrame> name(const RuntimeDescription& description, MemoryReader& memory, std::uint64_t frame);

constexpr Runtime kRuntime{
    .mark = "_ZN2v82V810GetVersionEv",
    .describe = describe,
    .name = name,
    .note_if_unreadable =
        "Its V8 does not describe its objects in a way that heaptap reads. For JavaScript frames, start it with "
        "--perf-basic-prof --interpreted-frames-native-stack."};

}  // namespace heaptap::v8
