#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

using NameParts = std::initializer_list<std::string_view>;

/// Whether it is in a function of the kernel whose name contains one of `parts`.
bool is_kernel_frame_with(const Frame& frame, NameParts parts);

/// The kernel's functions that asked for the pages, innermost first, without those of its allocators.
std::vector<std::string> kernel_callers(const Snapshot& snapshot, const Stack& stack, std::size_t limit);

}  // namespace heaptap
