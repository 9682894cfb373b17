// Which frame of a stack the user can change.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// Among a script's frames, the caller is the program's own code if there is any, else a package's, and so on.
enum class Ownership : std::uint8_t {
    Runtime,   // the interpreter, and native libraries
    Standard,  // the language's own library
    Package,   // installed beside the program
    Own,       // the rest, and native code with source lines that is neither the system's nor a package's
};

Ownership ownership_of(const Frame& frame);

/// The first frame from `caller` outwards that is the program's own and has a line. Empty if that only started the
/// framework which allocates, as the call that runs an event loop does.
std::optional<std::size_t> own_position(const Snapshot& snapshot, const Stack& stack, std::size_t caller);

/// The frames to list from the caller outwards. Above a script's frame, the interpreter's own would crowd out the rest.
Stack frames_from_caller(const Snapshot& snapshot, const Stack& stack, std::size_t caller);

}  // namespace heaptap
