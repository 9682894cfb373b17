// For the tests and the fuzzer of the allocators' tables.
#pragma once

#include <array>
#include <cstring>
#include <map>
#include <vector>

#include "heap/allocators/allocators.h"
#include "heap/runtimes/python/python.h"
#include "system/process/memory.h"

namespace heaptap::test {

/// A copy of the pages that were read of a process, which can then be damaged. All other mapped pages hold zeros.
class SavedMemory final : public MemoryReader {
  public:
    static constexpr std::uint64_t kPageBytes = 4096;

    /// Saves what is read of `process`, until `detach`.
    explicit SavedMemory(MemoryReader& process) : process_(&process), mappings_(process.mappings()) {}

    void detach() {
        process_ = nullptr;
        for (const auto& [address, page] : pages_) {
            for (std::size_t index = 0; index < page.size(); index++) {
                if (page[index] != 0 && page[index] != kFilling) places_.push_back(address + index * 8);
            }
        }
    }

    Result read(std::uint64_t address, std::span<std::byte> into) override {
        while (!into.empty()) {
            const std::uint64_t start = address / kPageBytes * kPageBytes;
            if (mapping_at(start) == nullptr) return Result::Unmapped;
            if (swapped.contains(start)) return Result::NotResident;
            if (process_ != nullptr && !pages_.contains(start)) {
                const Page page = process_->value_at<Page>(start).value_or(Page{});
                if (page != Page{}) pages_[start] = page;
            }
            const auto part = into.first(std::min<std::uint64_t>(into.size(), start + kPageBytes - address));
            const auto saved = pages_.find(start);
            const auto bytes = std::as_bytes(std::span(saved != pages_.end() ? saved->second : kZeros));
            std::memcpy(part.data(), &bytes[address - start], part.size());
            address += part.size();
            into = into.subspan(part.size());
        }
        return Result::Read;
    }

    const std::vector<Mapping>& mappings() override { return mappings_; }
    /// Of the saved words that are worth damaging.
    [[nodiscard]] const std::vector<std::uint64_t>& places() const { return places_; }
    std::uint64_t& word(std::uint64_t place) {
        return pages_.at(place / kPageBytes * kPageBytes).at(place % kPageBytes / 8);
    }

    AddressRange swapped;

  private:
    using Page = std::array<std::uint64_t, kPageBytes / 8>;
    static constexpr Page kZeros{};
    static constexpr std::uint64_t kFilling = 0x7878'7878'7878'7878;  // of known_heap's blocks

    MemoryReader* process_;
    std::vector<Mapping> mappings_;
    std::map<std::uint64_t, Page> pages_;
    std::vector<std::uint64_t> places_;
};

/// All that one walk reports.
class HeapRecord final : public HeapVisitor {
  public:
    struct Free : AddressRange {
        FreeKind kind;
    };

    HeapRecord(HeapLayout& heap, MemoryReader& memory) { heap.walk(memory, *this); }

    void region(AddressRange range, ArenaId /*arena*/) override {
        is_orderly &= range.start < range.end && range.start >= region_.end;
        region_ = range;
    }
    void used(std::span<const BlockRun> found) override {
        for (const BlockRun& run : found) {
            check({run.address, run.address + (run.count - 1) * run.stride + run.usable_bytes});
            is_orderly &= run.address % 8 == 0 && run.count > 0 && run.usable_bytes <= run.stride;
            runs.push_back(run);
        }
    }
    void free(AddressRange range, FreeKind kind, std::uint64_t /*size_class*/) override {
        check(range);
        free_ranges.push_back({range, kind});
    }
    void table(AddressRange range) override { tables.push_back(range); }
    void unreadable(AddressRange range, std::string_view /*reason*/) override {
        check(range);
        unreadable_ranges.push_back(range);
    }

    /// Whether regions ascend, and all else lies in the region before it.
    bool is_orderly = true;
    std::vector<BlockRun> runs;
    std::vector<Free> free_ranges;
    std::vector<AddressRange> tables;
    std::vector<AddressRange> unreadable_ranges;

  private:
    void check(AddressRange range) {
        is_orderly &= region_.start <= range.start && range.start < range.end && range.end <= region_.end;
    }

    AddressRange region_;
};

/// The heaps of that name, as the allocator's or the runtime's own search finds them.
inline std::vector<std::unique_ptr<HeapLayout>> heaps_named(std::string_view name, MemoryReader& memory) {
    const auto allocator = std::ranges::find(known_allocators(), name, &Allocator::name);
    return allocator != known_allocators().end() ? allocator->find_heaps(memory) : python::find_heaps(memory);
}

}  // namespace heaptap::test
