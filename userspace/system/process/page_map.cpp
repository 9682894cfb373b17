#include "system/process/page_map.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <span>
#include <utility>

namespace heaptap {
namespace {

// Bits of a pagemap entry: see Documentation/admin-guide/mm/pagemap.rst.
constexpr std::uint64_t kPagePresent = 1ULL << 63;
constexpr std::uint64_t kPageSwapped = 1ULL << 62;
constexpr std::uint64_t kPageIsExclusive = 1ULL << 56;
constexpr std::uint64_t kPageIsGuard = 1ULL << 58;  // MADV_GUARD_INSTALL, which also shows as swapped

PageState state_of(std::uint64_t entry) {
    if ((entry & kPagePresent) != 0) return (entry & kPageIsExclusive) != 0 ? PageState::Exclusive : PageState::Present;
    return (entry & (kPageSwapped | kPageIsGuard)) == kPageSwapped ? PageState::Swapped : PageState::Absent;
}

// `pm_scan_arg` and `page_region` of <linux/fs.h>.
struct ScanArguments {
    std::uint64_t size = sizeof(ScanArguments);
    std::uint64_t flags = 0;
    std::uint64_t start = 0;
    std::uint64_t end = 0;
    std::uint64_t walk_end = 0;
    void* regions = nullptr;
    std::uint64_t max_regions = 0;
    std::uint64_t max_pages = 1 << 12;  // bounds how long the kernel holds the process's mmap lock
    std::uint64_t inverted = 0;
    std::uint64_t required = 1 << 3;  // PAGE_IS_PRESENT
    std::uint64_t any_of = 0;
    std::uint64_t returned = 1 << 3;
};

struct ScannedRegion {
    std::uint64_t start;
    std::uint64_t end;
    std::uint64_t categories;
};

}  // namespace

// Returns the number of entries read: 0 past the end of the address space, or once the process is gone.
std::size_t PageMap::read_entries(std::uint64_t first_page, std::span<std::uint64_t> entries) const {
    const auto offset = static_cast<off_t>(first_page * sizeof entries[0]);
    ssize_t count = 0;
    meter_.hold_briefly([&] { count = pread(file_, entries.data(), entries.size_bytes(), offset); });
    return std::max<ssize_t>(count, 0) / sizeof entries[0];
}

void PageMap::for_each_present(AddressRange range, const std::function<void(AddressRange)>& visit) const {
    std::array<ScannedRegion, 256> regions{};
    while (range.start < range.end) {
        ScanArguments scan{.start = range.start - range.start % system_page_bytes(),
                           .end = range.end,
                           .regions = regions.data(),
                           .max_regions = regions.size()};
        int count = 0;
        meter_.hold_briefly([&] { count = ioctl(file_, kScanPageMap, &scan); });
        if (count < 0 || scan.walk_end <= range.start) break;
        for (const ScannedRegion& region : std::span(regions).first(count)) {
            visit({std::max(region.start, range.start), std::min(region.end, range.end)});
        }
        range.start = std::max(scan.walk_end, count == 0 ? 0 : regions.at(count - 1).end);
    }
    for_each_run(range, [&](AddressRange run, PageState state) {
        if (state <= PageState::Present) visit(run);
    });
}

void PageMap::for_each_run(AddressRange range, const RunVisitor& visit) const {
    if (range.end <= range.start) return;
    const std::uint64_t size = system_page_bytes();
    std::array<std::uint64_t, 4096> entries;  // NOLINT(cppcoreguidelines-pro-type-member-init)
    std::uint64_t run_start = range.start;
    PageState run_state = PageState::Absent;
    const auto note = [&](std::uint64_t page, PageState state) {
        if (state == run_state) return;
        if (page * size > run_start) visit({std::exchange(run_start, page * size), page * size}, run_state);
        run_state = state;
    };
    const std::uint64_t end_page = (range.end - 1) / size + 1;
    for (std::uint64_t page = range.start / size; page < end_page;) {
        const std::span wanted(entries.data(), std::min<std::uint64_t>(entries.size(), end_page - page));
        const std::size_t count = read_entries(page, wanted);
        if (count == 0) {
            note(page, read_entries(0, wanted.first(1)) == 1 ? PageState::Absent : PageState::Gone);
            break;
        }
        for (const std::uint64_t entry : wanted.first(count)) note(page++, state_of(entry));
    }
    visit({run_start, range.end}, run_state);
}

const PageMap::Group& PageMap::group(std::uint64_t number) {
    if (const auto known = groups_.find(number); known != groups_.end()) return known->second;
    if (groups_.size() == kMaxGroups) groups_.clear();
    std::array<std::uint64_t, kGroupPages> entries{};
    std::ignore = read_entries(number * kGroupPages, entries);
    Group& bits = groups_[number];
    for (std::size_t page = 0; page < kGroupPages; page++) {
        if ((entries[page] & kPagePresent) != 0) bits[page / 64] |= 1ULL << page % 64;
    }
    return bits;
}

std::uint64_t PageMap::present_bytes(AddressRange range) {
    if (range.end <= range.start) return 0;
    const std::uint64_t size = system_page_bytes();
    const std::scoped_lock lock(mutex_);
    std::uint64_t bytes = 0;
    const Group* bits = nullptr;
    for (std::uint64_t page = range.start / size; page <= (range.end - 1) / size; page++) {
        const std::uint64_t index = page % kGroupPages;
        if (bits == nullptr || index == 0) bits = &group(page / kGroupPages);
        if (((*bits)[index / 64] >> index % 64 & 1U) == 0) continue;
        bytes += std::min(range.end, (page + 1) * size) - std::max(range.start, page * size);
    }
    return bytes;
}

}  // namespace heaptap
