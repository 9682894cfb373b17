#pragma once

#include <array>
#include <cstdint>

namespace heaptap::musl {

constexpr std::uint64_t kUnitBytes = 16;
constexpr std::uint64_t kHeaderBytes = 4;
constexpr std::uint64_t kPageBytes = 4096;

/// mallocng's slot sizes, in units.
constexpr std::array<std::uint16_t, 48> kClasses = {
    1,   2,   3,   4,    5,    6,    7,    8,    9,    10,   12,   15,   18,   20,   25,   31,
    36,  42,  50,  63,   72,   84,   102,  127,  146,  170,  204,  255,  292,  340,  409,  511,
    584, 682, 818, 1023, 1169, 1364, 1637, 2047, 2340, 2730, 3276, 4095, 4680, 5460, 6552, 8191};

}  // namespace heaptap::musl
