// Frames that allocate or touch memory on someone else's behalf. docs/reports.md lists them.
#pragma once

#include <cstdint>
#include <string_view>

#include "snapshot/snapshot.h"

namespace heaptap {

/// Each is skipped in more views than the one before.
enum class Role : std::uint8_t {
    Program,
    Toucher,  // the kernel, the C library, or a function like memset: skipped for page faults
    Wrapper,  // an allocator, a wrapper around one, or a standard container: always skipped
};

// A frame has the later of these two roles.
Role role_by_name(std::string_view function);
Role role_by_origin(const Frame& frame);

}  // namespace heaptap
