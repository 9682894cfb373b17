#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <utility>

#include "base/bytes.h"

namespace heaptap {

/// A memory quota that many tables share. Thread-safe.
class MemoryPool {
  public:
    explicit MemoryPool(std::uint64_t capacity)
        : capacity_(capacity), used_(std::make_shared<std::atomic<std::uint64_t>>(0)) {}

    /// One table's part of the quota, returned on destruction. It may outlive the pool. Not thread-safe.
    class Share {
      public:
        explicit Share(const MemoryPool& pool) : capacity_(pool.capacity_), used_(pool.used_) {}
        Share(const Share&) = delete;
        Share& operator=(const Share&) = delete;
        ~Share() { give_back(); }

        [[nodiscard]] bool take(std::uint64_t bytes) {
            const bool fits = (*used_ += bytes) <= capacity_;
            if (fits) {
                held_ += bytes;
            } else {
                *used_ -= bytes;
            }
            return fits;
        }
        void give_back() { *used_ -= std::exchange(held_, 0); }
        [[nodiscard]] std::uint64_t capacity_in_mebibytes() const { return capacity_ / kMebibyte; }

      private:
        std::uint64_t capacity_;
        std::shared_ptr<std::atomic<std::uint64_t>> used_;
        std::uint64_t held_ = 0;
    };

  private:
    std::uint64_t capacity_;
    std::shared_ptr<std::atomic<std::uint64_t>> used_;
};

/// All the memory that heaptap's own process spends on files, in separate pools so that no use can starve another.
struct FileMemory {
    MemoryPool unwind_tables{64 * kMebibyte};
    MemoryPool file_names{32 * kMebibyte};
    MemoryPool jit_names{16 * kMebibyte};
    MemoryPool copies{16 * kMebibyte};
};

}  // namespace heaptap
