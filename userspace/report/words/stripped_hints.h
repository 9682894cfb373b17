// What can still be said of a caller that has no name.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// Whether the frame has no name, but a module and offset that symbols could resolve.
inline bool is_stripped(const Frame& frame) { return !frame.function && frame.module && frame.offset; }

/// A sentence with the caller's thread and the nearest named function outside it. Empty if the caller has a name.
std::string whereabouts_text(const Snapshot& snapshot, const Stack& stack, std::size_t caller,
                             const std::optional<std::string>& thread);

/// A sentence on how to get the names or the lines of the frame's file.
std::string symbols_advice(const Frame& frame);

}  // namespace heaptap
