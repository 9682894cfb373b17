// Arrays with an entry for each block or pointer. Only these count against the memory limit.
#pragma once

#include <sys/mman.h>

#include <atomic>
#include <cstdint>
#include <exception>
#include <span>
#include <type_traits>
#include <utility>

#include "heap/allocators/size_classes.h"

namespace heaptap::census {

struct OverLimit : std::exception {};

class MemoryBudget {
  public:
    explicit MemoryBudget(std::uint64_t limit) : limit_(limit) {}

    void take(std::uint64_t bytes) {
        if (taken_.fetch_add(bytes) + bytes <= limit_) return;
        give_back(bytes);
        throw OverLimit();
    }
    void give_back(std::uint64_t bytes) { taken_ -= bytes; }

  private:
    std::uint64_t limit_;
    std::atomic<std::uint64_t> taken_ = 0;
};

/// Unlike a vector, it never holds two copies while it grows. It asks for huge pages, since it is read at random.
/// Growing throws OverLimit.
template <typename Item>
class FlatArray {
    static_assert(std::is_trivially_copyable_v<Item>);

  public:
    /// The items are all zero.
    explicit FlatArray(MemoryBudget& budget, std::size_t size = 0) : budget_(&budget), size_(size) { reserve(size); }
    FlatArray(FlatArray&& other) noexcept : budget_(other.budget_) { swap(other); }
    FlatArray& operator=(FlatArray&& other) noexcept {
        FlatArray(std::move(other)).swap(*this);
        return *this;
    }
    ~FlatArray() {
        if (items_ != nullptr) munmap(items_, bytes_);
        budget_->give_back(bytes_);
    }

    [[nodiscard]] std::size_t size() const { return size_; }
    [[nodiscard]] bool empty() const { return size_ == 0; }
    [[nodiscard]] Item* begin() const { return items_; }
    [[nodiscard]] Item* end() const { return items_ + size_; }
    [[nodiscard]] Item& back() const { return items_[size_ - 1]; }
    Item& operator[](std::size_t index) const { return items_[index]; }

    void push_back(const Item& item) {
        if ((size_ + 1) * sizeof(Item) > bytes_) reserve(size_ + size_ / 4 + 1);
        items_[size_++] = item;
    }
    Item pop_back() { return items_[--size_]; }
    /// The new items are zero, unless the array has been truncated.
    void extend(std::size_t size) {
        reserve(size);
        size_ = size;
    }
    void truncate(std::size_t size) { size_ = size; }
    void release() { *this = FlatArray(*budget_); }

    [[gnu::noinline]] void reserve(std::size_t count) {
        constexpr std::uint64_t kSmallStep = 1 << 16;
        constexpr std::uint64_t kHugePage = 1 << 21;
        const std::uint64_t needed = count * sizeof(Item);
        if (needed <= bytes_) return;
        const std::uint64_t bytes = round_up(needed, needed < kHugePage / 2 ? kSmallStep : kHugePage);
        budget_->take(bytes - bytes_);
        void* items = items_ != nullptr
                          ? mremap(items_, bytes_, bytes, MREMAP_MAYMOVE)
                          : mmap(nullptr, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (items == MAP_FAILED) {
            budget_->give_back(bytes - bytes_);
            throw OverLimit();
        }
        if (bytes >= kHugePage) madvise(items, bytes, MADV_HUGEPAGE);
        items_ = static_cast<Item*>(items);
        bytes_ = bytes;
    }

  private:
    void swap(FlatArray& other) noexcept {
        std::swap(budget_, other.budget_);
        std::swap(items_, other.items_);
        std::swap(size_, other.size_);
        std::swap(bytes_, other.bytes_);
    }

    MemoryBudget* budget_;
    Item* items_ = nullptr;
    std::size_t size_ = 0;
    std::uint64_t bytes_ = 0;
};

}  // namespace heaptap::census
