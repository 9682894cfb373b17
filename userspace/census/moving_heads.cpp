#include "census/moving_heads.h"

namespace heaptap::census {

void MovingHeads::begin_pass(const BlockIndex& blocks, const std::vector<AddressRange>& heaps) {
    blocks_ = &blocks;
    heaps_ = &heaps;
    earlier_ = std::exchange(current_, {});
}

bool MovingHeads::may_be_new_block(std::uint64_t word) const {
    constexpr std::uint64_t kMaxGrowth = 8 << 20;  // of a heap, during one pass
    if (word % 8 != 0 || heaps_->empty() || word + kMaxGrowth < heaps_->front().start ||
        word > heaps_->back().end + kMaxGrowth)
        return false;
    if (blocks_->find(word) != kNoBlock) return false;
    const auto after = std::ranges::upper_bound(*heaps_, word - std::min(word, kMaxGrowth), {}, &AddressRange::end);
    return after != heaps_->end() && after->start <= word + kMaxGrowth;
}

void MovingHeads::hold_back(std::uint64_t address, std::span<std::uint64_t> words) {
    constexpr std::size_t kMaxWords = 1 << 17;
    for (std::size_t index = 0; index < words.size(); index++) {
        std::uint64_t& word = words[index];
        if (!may_be_new_block(word)) continue;
        const std::scoped_lock lock(mutex_);
        if (current_.size() < kMaxWords) current_[address + 8 * index] = word;
        const auto before = earlier_.find(address + 8 * index);
        if (before != earlier_.end() && blocks_->find(before->second) != kNoBlock) word = before->second;
    }
}

bool MovingHeads::would_help(MemoryReader& memory) const {
    constexpr std::size_t kMaxReads = 4096;
    std::size_t reads = 0;
    for (const auto& [address, word] : current_) {
        if (!earlier_.contains(address) && reads++ < kMaxReads && memory.value_at<std::uint64_t>(address) != word)
            return true;
    }
    return false;
}

}  // namespace heaptap::census
