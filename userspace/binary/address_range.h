#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

namespace heaptap {

struct AddressRange {
    std::uint64_t start = 0;
    std::uint64_t end = 0;  // one past the last

    [[nodiscard]] bool contains(std::uint64_t address) const { return address >= start && address < end; }
};

/// `Item` is, or derives from, AddressRange. Items with the same start keep their order.
template <typename Item>
void sort_by_start(std::vector<Item>& items) {
    std::stable_sort(items.begin(), items.end(), [](const Item& a, const Item& b) { return a.start < b.start; });
}

/// The last of the sorted `items` to start at or before `address`, if it reaches that far.
template <typename Item>
const Item* find_containing(const std::vector<Item>& items, std::uint64_t address) {
    const auto after =
        std::partition_point(items.begin(), items.end(), [&](const Item& item) { return item.start <= address; });
    return after != items.begin() && std::prev(after)->contains(address) ? &*std::prev(after) : nullptr;
}

}  // namespace heaptap
