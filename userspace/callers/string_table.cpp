#include "callers/string_table.h"

#include <algorithm>
#include <functional>
#include <utility>

namespace heaptap {

std::uint32_t StringTable::add(std::string_view text) {
    if (size() * 2 >= slots_.size()) grow();
    const auto hash = static_cast<std::uint32_t>(std::hash<std::string_view>()(text));
    for (std::size_t position = hash;; position++) {
        Slot& slot = slots_[position & (slots_.size() - 1)];
        if (slot.number == kFree) {
            slot = {static_cast<std::uint32_t>(size()), hash};
            starts_.push_back(letters_.append(text).size());
            return slot.number;
        }
        if (slot.hash == hash && (*this)[slot.number] == text) return slot.number;
    }
}

void StringTable::grow() {
    constexpr std::size_t kFewestSlots = 64;
    for (const Slot& slot : std::exchange(slots_, std::vector<Slot>(std::max(kFewestSlots, slots_.size() * 2)))) {
        if (slot.number == kFree) continue;
        std::size_t position = slot.hash;
        while (slots_[position & (slots_.size() - 1)].number != kFree) position++;
        slots_[position & (slots_.size() - 1)] = slot;
    }
}

}  // namespace heaptap
