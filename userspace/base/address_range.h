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

/// Ranges that may lie inside one another.
template <typename Item>
class NestedRanges {
  public:
    NestedRanges() = default;

    /// Of two items with the same start, the inner one must come later.
    explicit NestedRanges(std::vector<Item> items) : items_(std::move(items)), enclosing_(items_.size(), kNone) {
        sort_by_start(items_);
        for (std::uint32_t index = 1; index < items_.size(); ++index) {
            enclosing_[index] = climb(index - 1, items_[index].start);
        }
    }

    [[nodiscard]] std::size_t size() const { return items_.size(); }

    [[nodiscard]] const Item* innermost(std::uint64_t address) const {
        const auto after =
            std::partition_point(items_.begin(), items_.end(), [&](const Item& item) { return item.start <= address; });
        return after == items_.begin() ? nullptr : at(climb(after - items_.begin() - 1, address));
    }

    [[nodiscard]] const Item* around(const Item& item) const { return at(enclosing_[&item - items_.data()]); }

  private:
    static constexpr std::uint32_t kNone = UINT32_MAX;
    static constexpr int kMaxDepth = 1024;

    [[nodiscard]] const Item* at(std::uint32_t index) const { return index == kNone ? nullptr : &items_[index]; }

    [[nodiscard]] std::uint32_t climb(std::uint32_t index, std::uint64_t address) const {
        for (int depth = 0; depth < kMaxDepth && index != kNone; ++depth, index = enclosing_[index]) {
            if (items_[index].contains(address)) return index;
        }
        return kNone;
    }

    std::vector<Item> items_;
    std::vector<std::uint32_t> enclosing_;
};

constexpr std::uint64_t size_of(AddressRange range) { return range.end - range.start; }

constexpr std::uint64_t round_up(std::uint64_t size, std::uint64_t step) { return (size + step - 1) / step * step; }

}  // namespace heaptap
