#pragma once

#include <optional>
#include <string>

#include "allocators/block_judge.h"

namespace heaptap::jemalloc {

/// Reads jemalloc 5's own record of which blocks are in use, since it never writes to a freed one.
///
/// No symbol leads to that record in a stripped library. It is found by search, and believed only if it describes a
/// known block consistently, so another layout yields Unknown and not a wrong answer.
class ExtentJudge final : public BlockJudge {
  public:
    /// `path` is the file that holds jemalloc, as the process names it.
    explicit ExtentJudge(std::string path) : path_(std::move(path)) {}

    Inspection::Verdict judge(MemoryReader& memory, std::uint64_t address, std::uint64_t size) override;

  private:
    struct Layout {
        std::uint64_t root = 0;     // of the radix tree from pages to extents
        std::uint64_t quantum = 0;  // the step between small size classes, which is a build option
        bool quantum_proven = false;
    };

    [[nodiscard]] std::optional<Layout> search(MemoryReader& memory, std::uint64_t address, std::uint64_t size) const;

    std::string path_;
    std::optional<Layout> layout_;
    int failed_searches_ = 0;
    // A leaf covers a GiB, and is never replaced.
    std::uint64_t last_branch_ = 0;
    std::uint64_t last_leaf_ = 0;
};

}  // namespace heaptap::jemalloc
