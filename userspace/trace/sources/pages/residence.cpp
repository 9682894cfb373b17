#include "trace/sources/pages/residence.h"

#include <fcntl.h>

#include <algorithm>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

// Reading untouched memory maps the kernel's zero page, which is not counted in RSS. Pagemap shows it as present, not
// exclusive and not file-backed, just like a page shared since a fork. Only the contents tell the two apart.
bool is_zero_page(const Fd& page_map, MemoryReader& memory, std::uint64_t address) {
    constexpr std::uint64_t kExclusiveOrFile = 1ULL << 56 | 1ULL << 61;
    const std::uint64_t page = address / system_page_bytes();
    std::uint64_t entry = 0;
    if (pread(page_map.get(), &entry, sizeof entry, static_cast<off_t>(page * sizeof entry)) <= 0) return false;
    if ((entry & kExclusiveOrFile) != 0) return false;
    std::vector<std::uint64_t> words(system_page_bytes() / sizeof entry);
    memory.read_resident(page * system_page_bytes(), std::as_writable_bytes(std::span(words)));
    return std::ranges::all_of(words, std::logical_not());
}

}  // namespace

std::optional<std::vector<bool>> residence_of(Pid thread, MemoryReader& memory, const std::vector<PageQuery>& pages) {
    const Fd page_map(open(proc_path(thread, "pagemap").c_str(), O_RDONLY | O_CLOEXEC));
    std::vector<bool> resident;
    resident.reserve(pages.size());
    for (const auto& [address, is_new] : pages) {
        const bool present = memory.resident_bytes({address, address + 1}) != 0;
        resident.push_back(present && !(is_new && is_zero_page(page_map, memory, address)));
    }
    // If the process is gone or unreadable, every page looks absent.
    std::array<std::byte, 1> byte{};
    if (!pages.empty() && memory.read_resident(pages.front().address, byte) == MemoryReader::Result::ProcessGone)
        return std::nullopt;
    return resident;
}

}  // namespace heaptap
