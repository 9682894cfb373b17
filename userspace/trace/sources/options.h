#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

namespace heaptap {

constexpr double kDefaultBudget = 0.02;

/// The hooks that fire for every process on the host, which so pays for them.
struct HostHooks {
    bool pages = false;  // on page faults, mappings and new threads
    bool kernel_pages = false;

    HostHooks& operator|=(HostHooks other) {
        return *this = {pages || other.pages, kernel_pages || other.kernel_pages};
    }
};

struct TraceOptions {
    bool heap = true;
    bool pages = false;
    bool kernel = false;
    bool exact = false;
    std::optional<std::uint32_t> sample_bytes;  // if empty, every call is recorded until that costs too much
    std::optional<double> budget;               // as a ratio
    std::optional<std::uint32_t> max_blocks;    // the size of the kernel's table of live blocks
    std::vector<std::string> debug_directories;
    bool may_explain = false;

    /// The kernel reserves 16 bytes for each block of capacity, and about 100 more for each block in the table.
    [[nodiscard]] std::uint32_t block_capacity() const {
        return heap ? max_blocks.value_or(exact ? 1 << 21 : 1 << 19) : 1;
    }
    [[nodiscard]] bool takes_stacks() const { return heap || pages || kernel; }
    [[nodiscard]] bool may_follow_kernel() const { return kernel || (heap && may_explain); }
    /// Page faults also replace heap probes that cannot hold the budget, and supply the witnesses for mappings.
    [[nodiscard]] bool may_follow_pages() const { return pages || (heap && (budget || may_explain)); }
};

}  // namespace heaptap
