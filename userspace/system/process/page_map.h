#pragma once

#include <unistd.h>

#include <array>
#include <cstdint>
#include <functional>
#include <mutex>
#include <span>
#include <unordered_map>

#include "base/address_range.h"
#include "system/process/mmap_lock.h"

namespace heaptap {

inline std::uint64_t system_page_bytes() {
    static const std::uint64_t bytes = getpagesize();
    return bytes;
}

/// The PAGEMAP_SCAN ioctl of Linux 6.7 (commit 52526ca7fdb9), which older headers lack.
constexpr unsigned long kScanPageMap = 0xc0606610;

enum class PageState : std::uint8_t {
    Exclusive,  // present, and mapped by this process alone
    Present,
    Swapped,
    Absent,  // never touched, left in its file, or not mapped
    Gone,    // the whole address space is gone
};

using RunVisitor = std::function<void(AddressRange, PageState)>;

/// Which pages of a process are in memory, from /proc/PID/pagemap. Thread-safe.
class PageMap {
  public:
    /// Does not take ownership of `file`.
    PageMap(int file, LockMeter& meter) : file_(file), meter_(meter) {}

    /// Reads pagemap, and calls `visit` in order for each run of pages in one state. The runs cover exactly `range`.
    void for_each_run(AddressRange range, const RunVisitor& visit) const;
    /// Visits the present runs only. Where the kernel can, it skips empty address space at no cost.
    void for_each_present(AddressRange range, const std::function<void(AddressRange)>& visit) const;
    /// Cached, in groups of kGroupPages.
    std::uint64_t present_bytes(AddressRange range);

  private:
    static constexpr std::uint64_t kGroupPages = 256;
    static constexpr std::size_t kMaxGroups = 1 << 16;  // 64 GiB of address space in 4 MiB
    using Group = std::array<std::uint64_t, kGroupPages / 64>;

    [[nodiscard]] std::size_t read_entries(std::uint64_t first_page, std::span<std::uint64_t> entries) const;
    const Group& group(std::uint64_t number);

    int file_;
    LockMeter& meter_;
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, Group> groups_;
};

}  // namespace heaptap
