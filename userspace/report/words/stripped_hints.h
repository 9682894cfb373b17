// What can still be said of a caller that has no name.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// Whether it lies in a file whose symbols would name it.
inline bool is_stripped(const Frame& frame) { return !frame.function && frame.module && frame.offset; }

/// A sentence with its thread and the nearest function above it that has a name. Empty if it has a name itself.
std::string whereabouts_text(const Snapshot& snapshot, const Stack& stack, std::size_t caller,
                             const std::optional<std::string>& thread);

/// A sentence on how to get the names or the lines of the frame's file.
std::string symbols_advice(const Frame& frame);

}  // namespace heaptap
