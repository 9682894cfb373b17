// Serialisation between processes of the same binary. A struct is encoded member by member.
#pragma once

#include <array>
#include <optional>
#include <string>
#include <tuple>
#include <type_traits>
#include <vector>

#include "base/bytes.h"
#include "base/members.h"

namespace heaptap::wire {

/// Set it for a struct for which every bit pattern is valid. Such a struct is copied whole.
template <typename Value>
inline constexpr bool kIsPlain = std::is_scalar_v<Value> && !std::is_same_v<Value, bool>;
template <typename Item, std::size_t Count>
inline constexpr bool kIsPlain<std::array<Item, Count>> = kIsPlain<Item>;

template <typename Value>
concept Plain = kIsPlain<Value>;
template <typename Value>
concept Record = std::is_aggregate_v<Value> && !Plain<Value>;
template <typename Value>
concept Optional = std::is_same_v<Value, std::optional<typename Value::value_type>>;
template <typename Value>
concept Sequence = requires(Value& value) {
    value.resize(0);
};

template <typename Value>
void append(ByteBuffer& bytes, const Value& value) {
    const auto append_memory = [&](const void* start, std::size_t size) {
        bytes.insert(bytes.end(), static_cast<const std::uint8_t*>(start),
                     static_cast<const std::uint8_t*>(start) + size);
    };
    if constexpr (Record<Value>) {
        std::apply([&](const auto&... member) { (append(bytes, member), ...); },
                   tie_members(const_cast<Value&>(value)));
    } else if constexpr (Optional<Value>) {
        append(bytes, value.has_value());
        if (value) append(bytes, *value);
    } else if constexpr (Sequence<Value>) {
        append(bytes, static_cast<std::uint32_t>(value.size()));
        if constexpr (Plain<typename Value::value_type>) {
            append_memory(value.data(), value.size() * sizeof value[0]);
        } else {
            for (const auto& item : value) append(bytes, item);
        }
    } else {
        static_assert(Plain<Value> || std::is_same_v<Value, bool>);
        append_memory(&value, sizeof value);
    }
}

template <typename Value>
ByteBuffer encode(const Value& value) {
    ByteBuffer bytes;
    append(bytes, value);
    return bytes;
}

/// Decodes bytes that may be truncated or malicious.
class Decoder {
  public:
    /// The most that one Decoder's values may allocate. An empty string is 4 bytes encoded, but 32 in memory.
    static constexpr std::uint64_t kMaxAllocatedBytes = 48 * kMebibyte;

    explicit Decoder(ByteSpan bytes) : reader_(bytes) {}

    /// Nothing if this value, or one before it, is incomplete or too large.
    template <typename Value>
    std::optional<Value> next() {
        Value value{};
        fill(value);
        return reader_.failed() ? std::nullopt : std::optional(std::move(value));
    }

  private:
    template <typename Value>
    void fill(Value& value) {
        if constexpr (Record<Value>) {
            std::apply([this](auto&... member) { (this->fill(member), ...); }, tie_members(value));
        } else if constexpr (Optional<Value>) {
            if (reader_.read<std::uint8_t>() != 0) fill(value.emplace());
        } else if constexpr (Sequence<Value>) {
            fill_sequence(value);
        } else if constexpr (std::is_same_v<Value, bool>) {
            value = reader_.read<std::uint8_t>() != 0;
        } else {
            value = reader_.read<Value>();
        }
    }

    template <typename Items>
    void fill_sequence(Items& items) {
        const std::uint64_t count = reader_.read<std::uint32_t>();
        const std::uint64_t size = count * sizeof items[0];
        allocated_ += size;
        if (count > reader_.rest().size() || allocated_ > kMaxAllocatedBytes) return reader_.fail();
        items.resize(count);
        if constexpr (Plain<typename Items::value_type>) {
            std::ranges::copy(reader_.take(size), reinterpret_cast<std::uint8_t*>(items.data()));
        } else {
            for (auto& item : items) fill(item);
        }
    }

    ByteReader reader_;
    std::uint64_t allocated_ = 0;
};

template <typename Value>
std::optional<Value> decode(ByteSpan bytes) {
    return Decoder(bytes).next<Value>();
}

}  // namespace heaptap::wire
