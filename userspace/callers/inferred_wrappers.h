// Finds allocator wrappers by behaviour: a wrapper allocates from few instructions, in sizes that vary by caller.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace heaptap {

/// The innermost frames of one site's stack, starting after the known wrappers.
struct CallPath {
    static constexpr std::size_t kLength = 5;
    static constexpr std::uint32_t kEnd = UINT32_MAX;

    std::array<std::uint32_t, kLength> functions{};  // ids, in any numbering
    std::array<std::uint32_t, kLength> calls{};      // ids of the call instructions
    std::uint64_t mean_bytes = 0;
};

/// The ids of the functions that are wrappers.
std::vector<std::uint32_t> infer_wrappers(std::vector<CallPath> paths);

}  // namespace heaptap
