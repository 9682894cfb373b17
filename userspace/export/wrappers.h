// Frames that allocate or touch memory on someone else's behalf. docs/reports.md lists them.
#pragma once

#include <string_view>

#include "ledger/snapshot.h"

namespace heaptap {

/// An allocator, a wrapper around one, or a standard container. `name` is the frame's `frame_name`.
bool allocates_for_others(const Frame& frame, std::string_view name);
/// The kernel, the C library, or a function like memset.
bool touches_for_others(const Frame& frame, std::string_view name);

}  // namespace heaptap
