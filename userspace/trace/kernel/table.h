#pragma once

#include <cstddef>
#include <functional>
#include <optional>
#include <utility>
#include <vector>

namespace heaptap {

/// An untyped BPF hash map. Does not own the descriptor.
class RawTable {
  public:
    RawTable(int map, std::size_t key_size, std::size_t value_size)
        : map_(map), key_size_(key_size), value_size_(value_size) {}

    bool put(const void* key, const void* value) const;
    bool get(const void* key, void* value) const;
    void erase(const void* key) const;
    void for_each(const std::function<void(const void* key, const void* value)>& visit) const;

  private:
    int map_;
    std::size_t key_size_;
    std::size_t value_size_;
};

template <typename Key, typename Value>
class Table {
  public:
    explicit Table(int map) : raw_(map, sizeof(Key), sizeof(Value)) {}

    /// False if the table is full.
    [[nodiscard]] bool put(const Key& key, const Value& value) const { return raw_.put(&key, &value); }
    [[nodiscard]] std::optional<Value> get(const Key& key) const {
        Value value{};
        return raw_.get(&key, &value) ? std::optional(value) : std::nullopt;
    }
    void erase(const Key& key) const { raw_.erase(&key); }

    /// `visit` may erase the entry that it is given.
    template <typename Visit>
    void for_each(Visit visit) const {
        raw_.for_each([&](const void* key, const void* value) {
            visit(*static_cast<const Key*>(key), *static_cast<const Value*>(value));
        });
    }

  private:
    RawTable raw_;
};

}  // namespace heaptap
