// Whether jemalloc's option `prof` is on. It is fixed at start, though the profiler may be paused and resumed later.
#pragma once

#include "heap/allocators/allocator.h"

namespace heaptap::jemalloc {

/// Finds `prof:true` in the options that jemalloc was configured with, or in a program's variable `malloc_conf`.
std::optional<std::string> read_compiled_options(const FileContents& file, bool holds_allocator);
std::string path_of_options_link(const AllocatorBuild& build);
bool profiles(const AllocatorBuild& build, const ProcessSettings& settings);

}  // namespace heaptap::jemalloc
