// Finds wrappers by what they do: they ask for whatever size each of many callers wants. docs/reports.md has the rule.
#pragma once

#include <array>
#include <cstdint>
#include <vector>

namespace heaptap {

/// The inner end of one site's stack, from its first frame that is no wrapper by name.
struct CallPath {
    static constexpr std::size_t kLength = 5;
    static constexpr std::uint32_t kEnd = UINT32_MAX;

    std::array<std::uint32_t, kLength> functions{};  // any numbering
    std::array<std::uint32_t, kLength> calls{};      // the same, for the instructions that call
    std::uint64_t mean_bytes = 0;
};

/// The functions that pass on their callers' requests.
std::vector<std::uint32_t> infer_wrappers(std::vector<CallPath> paths);

}  // namespace heaptap
