// Before Linux 5.15 a probe has no cookie. Each then gets a program of its own, which notes the cookie for its CPU and
// jumps to the real one.
#pragma once

#include <cstdint>

#include "base/fd.h"

namespace heaptap {

struct StubTarget {
    int cpu_notes = -1;
    int handlers = -1;  // a table of programs
    std::uint32_t index = 0;
};

/// On failure, errno says why.
Fd load_cookie_stub(const StubTarget& target, std::uint64_t cookie);

}  // namespace heaptap
