#pragma once

#include <algorithm>
#include <array>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "system/process/memory.h"

namespace heaptap {

/// Whether `word` could point at a record in user space.
constexpr bool is_pointer(std::uint64_t word, std::uint64_t alignment = 8) {
    return word >= 65536 && word >> 56 == 0 && word % alignment == 0;
}

constexpr std::uint64_t round_down(std::uint64_t value, std::uint64_t step) { return value / step * step; }

/// Reads an allocator's records through a cache of 8 MiB, since they lie close together and each read of the process is
/// a system call. It also bounds a walk: all reads fail once it has done more work than a sound heap could need.
class TableReader {
  public:
    static constexpr std::uint64_t kPageBytes = 4096;
    using PageWords = std::array<std::uint64_t, kPageBytes / 8>;

    /// Bounds the work in proportion to the process's writable memory.
    explicit TableReader(MemoryReader& memory);
    TableReader(MemoryReader& memory, std::uint64_t max_steps);

    bool read(std::uint64_t address, std::span<std::byte> into);

    template <typename Record>
    std::optional<Record> get(std::uint64_t address) {
        Record record;
        if (address % kPageBytes + sizeof record > kPageBytes) {
            return read(address, std::as_writable_bytes(std::span(&record, 1))) ? std::optional(record) : std::nullopt;
        }
        const std::byte* bytes = page(address / kPageBytes);
        if (bytes == nullptr) return std::nullopt;
        std::memcpy(&record, bytes + address % kPageBytes, sizeof record);
        return record;
    }

    /// 0 if it cannot be read.
    std::uint64_t word(std::uint64_t address) { return get<std::uint64_t>(address).value_or(0); }

    /// Calls `visit(place, word)` for each word of `range` that is not 0, until it returns false.
    template <typename Visit>
    void scan(AddressRange range, Visit visit) {
        for (std::uint64_t start = round_down(range.start, kPageBytes); start < range.end; start += kPageBytes) {
            prefetch({start, range.end});
            const auto words = get<PageWords>(start);
            if (!words || *words == PageWords{}) continue;
            for (std::size_t index = 0; index < words->size(); index++) {
                const std::uint64_t place = start + index * 8;
                if ((*words)[index] != 0 && range.contains(place) && !visit(place, (*words)[index])) return;
            }
        }
    }

    /// Reads `range` in one go, unless its first page is in the cache. It is only a hint, and may read less.
    void prefetch(AddressRange range);
    /// Drops the cache, so that later reads see fresh data.
    void forget() { generation_++; }
    /// Charges work other than reads to the bound. False once the bound is reached.
    bool spend(std::uint64_t steps) {
        steps_left_ -= std::min(steps, steps_left_);
        blind_reads_ += exhausted() ? 1 : 0;
        return !exhausted();
    }
    [[nodiscard]] bool exhausted() const { return steps_left_ == 0; }
    /// How many reads failed on memory that may exist. If a failed read leaves this unchanged, the memory is unmapped.
    [[nodiscard]] std::uint64_t blind_reads() const { return blind_reads_; }

    [[nodiscard]] MemoryReader& memory() const { return *memory_; }
    /// Whether the address is in writable anonymous memory.
    [[nodiscard]] bool is_anonymous(std::uint64_t address) const;

  private:
    struct Tag {
        std::uint64_t number = 0;
        std::uint64_t generation = 0;
    };

    static constexpr std::size_t kCachedPages = 2048;

    /// Mixes in the high bits, since tables are often aligned to large powers of two.
    static std::size_t slot_of(std::uint64_t number) { return (number + number / kCachedPages * 613) % kCachedPages; }
    [[nodiscard]] bool is_cached(std::uint64_t number) const {
        const Tag& tag = tags_[slot_of(number)];
        return tag.number == number && tag.generation == generation_;
    }
    const std::byte* page(std::uint64_t number) {
        if (!spend(1) || (!is_cached(number) && !load(number, 1))) return nullptr;
        return reinterpret_cast<const std::byte*>(&pages_[slot_of(number)]);
    }
    /// The pages' cache slots must be consecutive.
    bool load(std::uint64_t first, std::size_t count);

    MemoryReader* memory_;
    std::uint64_t steps_left_;
    std::uint64_t blind_reads_ = 0;
    std::uint64_t generation_ = 1;
    std::vector<Tag> tags_;
    std::unique_ptr<PageWords[]> pages_;  // NOLINT(modernize-avoid-c-arrays): a vector would touch every page
};

/// The .data and .bss of one program or library.
struct StaticData : AddressRange {
    /// TableReader::scan, over the first and the last 16 MiB. An allocator is linked before or after a program's own
    /// large arrays, and the kernel may have merged a heap with the end of .bss.
    template <typename Visit>
    void scan(TableReader& reader, Visit visit) const {
        constexpr std::uint64_t kMaxEndBytes = 16 << 20;
        const std::uint64_t middle = start + std::min(end - start, kMaxEndBytes);
        bool more = true;
        const auto each = [&](std::uint64_t place, std::uint64_t word) { return more = visit(place, word); };
        reader.scan({start, middle}, each);
        if (more) reader.scan({end - std::min(end - middle, kMaxEndBytes), end}, each);
    }
};

/// One for each loaded file with at least `min_bytes` of static data.
std::vector<StaticData> static_data(MemoryReader& memory, std::uint64_t min_bytes);

}  // namespace heaptap
