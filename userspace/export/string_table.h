#pragma once

#include <cstdint>
#include <string>
#include <unordered_map>
#include <vector>

namespace heaptap {

/// Numbers strings from 0, in the order in which they are first added.
class StringTable {
  public:
    StringTable() = default;
    StringTable(const StringTable&) = delete;
    StringTable& operator=(const StringTable&) = delete;
    StringTable(StringTable&&) = default;
    StringTable& operator=(StringTable&&) = default;

    std::uint32_t add(std::string text) {
        const auto [entry, is_new] = numbers_.try_emplace(std::move(text), strings_.size());
        if (is_new) strings_.push_back(&entry->first);
        return entry->second;
    }

    void reserve(std::size_t count) { numbers_.reserve(count); }
    [[nodiscard]] std::size_t size() const { return strings_.size(); }
    const std::string& operator[](std::size_t number) const { return *strings_[number]; }

  private:
    std::unordered_map<std::string, std::uint32_t> numbers_;
    std::vector<const std::string*> strings_;
};

}  // namespace heaptap
