// Bounds-checked access to bytes that came from an untrusted file.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

using ByteBuffer = std::vector<std::uint8_t>;
using ByteSpan = std::span<const std::uint8_t>;

constexpr std::uint64_t kMebibyte = std::uint64_t{1} << 20;

/// The text from `offset` up to its terminator. Empty if either lies outside `bytes`, or if it is over `limit` long.
inline std::string_view text_at(ByteSpan bytes, std::uint64_t offset, std::size_t limit = 1U << 16) {
    if (offset >= bytes.size()) return {};
    const auto* start = reinterpret_cast<const char*>(bytes.data() + offset);
    const auto* end = static_cast<const char*>(std::memchr(start, 0, std::min(bytes.size() - offset, limit + 1)));
    return end == nullptr ? std::string_view{} : std::string_view{start, end};
}

inline std::string to_hex(ByteSpan bytes) {
    constexpr std::string_view kDigits = "0123456789abcdef";
    std::string text;
    for (const std::uint8_t byte : bytes) text.append({kDigits[byte >> 4], kDigits[byte & 15]});
    return text;
}

/// Reads little-endian values in order. Past the end it yields zeros and remembers that it failed.
class ByteReader {
  public:
    explicit ByteReader(ByteSpan bytes) : bytes_(bytes) {}

    [[nodiscard]] bool failed() const { return failed_; }
    [[nodiscard]] bool at_end() const { return position_ == bytes_.size(); }
    [[nodiscard]] std::size_t position() const { return position_; }
    [[nodiscard]] ByteSpan rest() const { return bytes_.subspan(position_); }

    void fail() {
        failed_ = true;
        position_ = bytes_.size();
    }

    ByteSpan take(std::uint64_t size) {
        if (size > bytes_.size() - position_) {
            fail();
            return {};
        }
        position_ += size;
        return bytes_.subspan(position_ - size, size);
    }

    void align(std::size_t alignment) {
        take(std::min((alignment - position_ % alignment) % alignment, bytes_.size() - position_));
    }

    template <typename Value>
    Value read() {
        Value value{};
        const ByteSpan source = take(sizeof value);
        if (!source.empty()) std::memcpy(&value, source.data(), sizeof value);
        return value;
    }

    std::string_view text() {
        const std::string_view found = text_at(bytes_, position_);
        take(found.size());
        if (read<char>() != 0) fail();
        return found;
    }

    std::uint64_t unsigned_leb() { return leb(false); }
    std::int64_t signed_leb() { return static_cast<std::int64_t>(leb(true)); }

  private:
    std::uint64_t leb(bool extend_sign) {
        std::uint64_t value = 0;
        for (unsigned shift = 0; shift < 64; shift += 7) {
            const auto byte = read<std::uint8_t>();
            value |= std::uint64_t{byte & 0x7fU} << shift;
            if ((byte & 0x80) != 0) continue;
            if (extend_sign && (byte & 0x40) != 0 && shift < 57) value |= ~std::uint64_t{0} << (shift + 7);
            return value;
        }
        fail();
        return 0;
    }

    ByteSpan bytes_;
    std::size_t position_ = 0;
    bool failed_ = false;
};

}  // namespace heaptap
