// Frames that allocate or touch memory on behalf of their caller.
#pragma once

#include <cstdint>
#include <string_view>

#include "snapshot/snapshot.h"

namespace heaptap {

/// A higher role is skipped in more views.
enum class Role : std::uint8_t {
    Program,
    Toucher,  // the kernel, the C library, or a function like memset: skipped for page faults
    Wrapper,  // an allocator, a wrapper around one, or a standard container: always skipped
};

// A frame's role is the higher of these two.
Role role_by_name(std::string_view function);
Role role_by_origin(const Frame& frame);

}  // namespace heaptap
