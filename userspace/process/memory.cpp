#include "process/memory.h"

#include <fcntl.h>

#include <algorithm>

#include "process/proc_files.h"

namespace heaptap {
namespace {

// Of an entry in /proc/PID/pagemap: see Documentation/admin-guide/mm/pagemap.rst.
constexpr std::uint64_t kPagePresent = 1ULL << 63;
constexpr std::uint64_t kPageSwapped = 1ULL << 62;
constexpr std::size_t kMaxRememberedPages = 1 << 16;

std::uint64_t page_bytes() {
    static const std::uint64_t bytes = getpagesize();
    return bytes;
}

}  // namespace

// process_vm_readv would be quicker, but it pins pages, and pinning gives the process a copy of each that it shared.
ProcessMemory::ProcessMemory(Pid thread)
    : thread_(thread),
      memory_(open(proc_path(thread, "mem").c_str(), O_RDONLY | O_CLOEXEC)),
      page_map_(open(proc_path(thread, "pagemap").c_str(), O_RDONLY | O_CLOEXEC)) {}

const std::vector<Mapping>& ProcessMemory::mappings() {
    if (!mappings_) mappings_ = read_mappings(thread_).value_or(std::vector<Mapping>());
    return *mappings_;
}

ProcessMemory::Page ProcessMemory::look_up(std::uint64_t number) {
    std::uint64_t entry = 0;
    const auto read_entry = [&](std::uint64_t index) {
        return pread(page_map_.get(), &entry, sizeof entry, static_cast<off_t>(index * sizeof entry)) == sizeof entry;
    };
    // The map ends where the address space does, and is empty once that is gone.
    if (!read_entry(number)) return read_entry(0) ? Page::Unmapped : Page::Gone;
    if ((entry & kPagePresent) != 0) return Page::Resident;
    if ((entry & kPageSwapped) != 0) return Page::Elsewhere;

    if (mappings().empty()) return Page::Gone;
    const std::uint64_t address = number * page_bytes();
    const auto mapping = std::ranges::upper_bound(mappings(), address, {}, &Mapping::end);
    if (mapping == mappings().end() || mapping->start > address) return Page::Unmapped;
    return mapping->inode == 0 ? Page::Untouched : Page::Elsewhere;
}

ProcessMemory::Page ProcessMemory::page(std::uint64_t number) {
    if (const auto known = pages_.find(number); known != pages_.end()) return known->second;
    if (pages_.size() == kMaxRememberedPages) pages_.clear();
    return pages_[number] = look_up(number);
}

MemoryReader::Result ProcessMemory::read(std::uint64_t address, std::span<std::byte> into) {
    if (!memory_) return Result::ProcessGone;
    while (!into.empty()) {
        const auto part = into.first(std::min<std::uint64_t>(into.size(), page_bytes() - address % page_bytes()));
        switch (page(address / page_bytes())) {
            case Page::Resident: {
                const ssize_t count = pread(memory_.get(), part.data(), part.size(), static_cast<off_t>(address));
                if (count != std::ssize(part)) return count == 0 ? Result::ProcessGone : Result::Unmapped;
                break;
            }
            case Page::Untouched:
                std::ranges::fill(part, std::byte{0});
                break;
            case Page::Elsewhere:
                return Result::NotResident;
            case Page::Unmapped:
                return Result::Unmapped;
            case Page::Gone:
                return Result::ProcessGone;
        }
        address += part.size();
        into = into.subspan(part.size());
    }
    return Result::Read;
}

}  // namespace heaptap
