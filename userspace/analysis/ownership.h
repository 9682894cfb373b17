// In a stack with frames of Python, Java or JavaScript, which frame the user can change.
#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// The caller is the innermost frame of the latest kind that the stack has.
enum class Ownership : std::uint8_t {
    Runtime,   // the interpreter, and native libraries
    Standard,  // the language's own library
    Package,   // installed beside the program
    Own,       // the rest, and native code with source lines that is neither the system's nor a package's
};

Ownership ownership_of(const Frame& frame);

/// The frames to list from the caller outwards. Above a script's frame, the interpreter's own would crowd out the rest.
Stack frames_from_caller(const Snapshot& snapshot, const Stack& stack, std::size_t caller);

}  // namespace heaptap
