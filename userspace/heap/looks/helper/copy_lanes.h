// process_vm_readv checks its caller's rights at each call, so the walker cannot make it. Instead, threads of the
// opener copy pages into memory that the two share. Each serves one lane, and runs ahead of a reader that goes in
// order.
#pragma once

#include <array>
#include <atomic>
#include <deque>
#include <memory>

#include "system/process/process_access.h"

namespace heaptap::looks {

/// Make it before the fork. That throws Error.
class CopyLanes {
  public:
    /// Asking the opener does not pay for less.
    static constexpr std::size_t kMinBytes = 32 << 10;

    // The opener's side.
    /// Returns whether it has copied from the process that heaptap asked about, and from no later program of its pid.
    using Source =
        std::function<bool(std::uint64_t address, std::span<std::byte> into, const RunVisitor& missed, LockUse& use)>;
    /// Starts threads that run until the walker ends.
    void serve(const Source& source);

    // The walker's side. Thread-safe.
    [[nodiscard]] std::vector<int> walkers_descriptors() const;
    /// As ProcessAccess::copy_pages.
    void copy(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit, const RunVisitor& missed,
              LockMeter& meter);
    /// Drops what was read ahead.
    void forget(LockMeter& meter);

  private:
    static constexpr std::size_t kLanes = 2;
    static constexpr std::size_t kParcels = 4;  // of each lane
    static constexpr std::size_t kParcelBytes = 512 << 10;
    static constexpr std::size_t kStateBytes = 4096;  // divides every page size

    /// On AMD's Zen 3, the kernel copies several times slower to just past a page boundary, which is where malloc puts
    /// a large block.
    struct alignas(kStateBytes) Pages {
        std::array<std::byte, kParcelBytes> bytes;
    };
    struct Parcel : Pages {
        std::array<PageState, kParcelBytes / kStateBytes> states;
        LockUse use;
    };
    using Ring = std::array<Parcel, kParcels>;

    /// One reader's way through memory. The opener fills the parcels in turn, and sends a byte for each.
    class Lane {
      public:
        Lane();

        void serve(const Source& source);
        [[nodiscard]] int descriptor() const { return walkers_end_.get(); }
        [[nodiscard]] bool leads_to(std::uint64_t address) const {
            return address + system_page_bytes() - next_.load() <= kMaxSkippedBytes;
        }
        void copy(std::uint64_t address, std::span<std::byte> into, std::uint64_t limit, const RunVisitor& missed,
                  LockMeter& meter);
        void forget(LockMeter& meter);

        std::mutex mutex;

      private:
        static constexpr std::uint64_t kMaxSkippedBytes = 256 << 10;

        static void fill(Parcel& parcel, AddressRange range, const Source& source, std::span<std::byte> buffer);
        void order_up_to(std::uint64_t needed, std::uint64_t wanted);
        const Parcel& first_parcel(LockMeter& meter);
        void drop_first(LockMeter& meter);

        std::shared_ptr<Ring> ring_;
        Fd walkers_end_;
        Fd openers_end_;
        std::deque<AddressRange> ordered_;  // adjacent
        std::uint64_t ordered_end_ = 0;
        std::size_t first_ = 0;  // the place in the ring of the first one ordered
        bool has_first_arrived_ = false;
        std::atomic<std::uint64_t> next_ = 0;  // the end of the last read
        std::uint64_t streak_bytes_ = 0;       // read in order so far
        Instant last_read_;
    };

    std::array<Lane, kLanes> lanes_;
    std::atomic<std::size_t> last_lane_ = 0;
};

}  // namespace heaptap::looks
