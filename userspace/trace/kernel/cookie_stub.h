// Before Linux 5.15 a probe has no cookie. Each probe then gets a stub program, which stores the cookie in a per-CPU
// map and tail-calls the real program.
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
