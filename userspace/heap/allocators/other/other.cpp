#include "heap/allocators/other/other.h"

namespace heaptap::other {
namespace {

// Looks for the unwinders of glibc, libgcc and libunwind. libunwind's names have a CPU prefix, so match by suffix.
AllocatorBuild read_build(const FileContents& file) {
    return {.has_unwinder = file.has_symbol_ending("backtrace") || file.has_symbol_ending("_Unwind_Backtrace") ||
                            file.has_symbol_ending("_init_local")};
}

bool may_profile(const AllocatorBuild& build, const ProcessSettings& /*settings*/) { return build.has_unwinder; }

}  // namespace

Allocator describe() { return {.name = "other", .read_build = read_build, .walks_stacks = may_profile}; }

}  // namespace heaptap::other
