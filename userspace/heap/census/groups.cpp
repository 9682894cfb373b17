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

std::uint64_t size_class_of(std::uint64_t bytes) {
    return bytes > kMaxExactBytes ? round_to_quarter_doubling(bytes, 16) : round_up(bytes, 4);
}

GroupId GroupTable::of_size(std::uint32_t heap, std::uint64_t stride) {
    const std::uint64_t most = size_class_of(stride);
    const Key key = key_of(heap_keys_[heap], most);
    if (const auto known = ids_.find(key); known != ids_.end()) return known->second;
    if (stride <= kMaxExactBytes) return add({key, key, heap, {BlockName::By::Size, "", most}, most});
    const std::uint64_t least = most - std::bit_floor(most - 1) / 4;
    return add({key, heap_keys_[heap], heap, {BlockName::By::Size, "", most, least}, least + 1});
}

std::optional<GroupId> GroupTable::of_type(std::uint32_t heap, const std::string& type) {
    const Key key = key_of(heap_keys_[heap], type);
    if (groups_.size() >= kMaxTypes && !ids_.contains(key)) return std::nullopt;
    return add({key, key, heap, BlockName::of_type(type)});
}

}  // namespace heaptap::census
