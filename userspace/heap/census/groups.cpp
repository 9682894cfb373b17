#include "heap/census/groups.h"

namespace heaptap::census {

void GroupTable::add_heap(std::string_view name) {
    Key key = key_of(kOtherKey, name);
    while (std::ranges::count(heap_keys_, key) != 0) key = key_of(key, name);
    heap_keys_.push_back(key);
}

GroupId GroupTable::add(GroupFacts facts) {
    const auto [entry, is_new] = ids_.try_emplace(facts.key, static_cast<GroupId>(groups_.size()));
    if (is_new) groups_.push_back(std::move(facts));
    return entry->second;
}

GroupId GroupTable::of_size(std::uint32_t heap, std::uint64_t stride) {
    constexpr std::uint64_t kMaxExactBytes = 1024;
    const bool is_large = stride > kMaxExactBytes;
    const std::uint64_t most = is_large ? round_to_quarter_doubling(stride, 16) : round_up(stride, 4);
    const Key key = key_of(heap_keys_[heap], most);
    if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
    if (!is_large) return add({key, key, heap, {BlockName::By::Size, "", most}, most});
    const std::uint64_t least = most - std::bit_floor(most - 1) / 4;
    return add({key, heap_keys_[heap], heap, {BlockName::By::Size, "", most, least}, least + 1});
}

std::optional<GroupId> GroupTable::of_type(std::uint32_t heap, const std::string& type) {
    const Key key = key_of(heap_keys_[heap], type);
    if (groups_.size() >= kMaxTypes && !ids_.contains(key)) return std::nullopt;
    return add({key, key, heap, BlockName::of_type(type)});
}

}  // namespace heaptap::census
