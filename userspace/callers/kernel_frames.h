#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

using NameParts = std::initializer_list<std::string_view>;

/// Whether `frame` is in a kernel function whose name contains one of `parts`.
bool is_kernel_frame_with(const Frame& frame, NameParts parts);

/// The kernel functions that requested the pages, innermost first, without the kernel's allocators.
std::vector<std::string> kernel_callers(const Snapshot& snapshot, const Stack& stack, std::size_t limit);

}  // namespace heaptap
