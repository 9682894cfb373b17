#pragma once

#include "base/clock.h"

namespace heaptap {

/// Of heaptap and its helpers together. BPF tables are not in it.
struct OwnUsage {
    Duration cpu{};
    std::uint64_t resident_bytes = 0;
    std::uint64_t peak_bytes = 0;  // the highest sum of their max RSS that any call has seen
};

OwnUsage read_own_usage();

}  // namespace heaptap
