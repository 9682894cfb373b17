// The head of a list that grows at its front always points at a block that is newer than the pass's inventory, and the
// whole list would seem to hang from nothing. So such a word is given the value that it had in the pass before.
#pragma once

#include <mutex>
#include <span>
#include <unordered_map>

#include "census/blocks.h"
#include "process/memory.h"

namespace heaptap::census {

class MovingHeads {
  public:
    /// `heaps` are sorted. Both must outlive the pass.
    void begin_pass(const BlockIndex& blocks, const std::vector<AddressRange>& heaps);
    /// `words` were read at `address`. Thread-safe.
    void hold_back(std::uint64_t address, std::span<std::uint64_t> words);
    /// Whether another pass would hold back a word that this one could not.
    [[nodiscard]] bool would_help(MemoryReader& memory) const;

    /// Global variables are always searched. Blocks take long, and are searched only once that was needed.
    bool searches_blocks = false;

  private:
    using Words = std::unordered_map<std::uint64_t, std::uint64_t>;

    [[nodiscard]] bool may_be_new_block(std::uint64_t word) const;

    const BlockIndex* blocks_ = nullptr;
    const std::vector<AddressRange>* heaps_ = nullptr;
    std::mutex mutex_;
    Words earlier_;
    Words current_;
};

}  // namespace heaptap::census
