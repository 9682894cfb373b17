// Which frame of a stack the user can change.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// In a stack with script frames, the frame with the highest ownership is the caller.
enum class Ownership : std::uint8_t {
    Runtime,   // the interpreter, and native libraries
    Standard,  // the language's standard library
    Package,   // third-party packages
    Own,       // other scripts, and native code with source lines that is neither the system's nor a package's
};

Ownership ownership_of(const Frame& frame);

/// The first frame from `caller` outwards that is the program's own code and has a line. Empty if that frame only
/// starts a framework, such as an event loop, that does the allocating.
std::optional<std::size_t> own_position(const Snapshot& snapshot, const Stack& stack, std::size_t caller);

/// The frames to list, from the caller outwards. For a script, omits the interpreter's, which would crowd the list.
Stack frames_from_caller(const Snapshot& snapshot, const Stack& stack, std::size_t caller);

}  // namespace heaptap
