#include "symbols/dwarf_index.h"

#include <ctime>

namespace heaptap {
namespace {

using namespace std::chrono_literals;

constexpr std::chrono::nanoseconds kMaxCpuTime = 20s;
// libdw frees nothing before it is closed, and how much it holds can only be judged by how long it has worked.
constexpr std::chrono::nanoseconds kReopeningInterval = 200ms;
constexpr unsigned kStepsPerClockReading = 256;
constexpr std::size_t kMaxUnitRanges = 2'000'000;
constexpr std::size_t kMaxCachedRecords = 8'000'000;

std::chrono::nanoseconds thread_cpu_time() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + std::chrono::nanoseconds(time.tv_nsec);
}

// From the section headers, which a separate debug file keeps although it has no code.
AddressRange extent_of_code(const ElfFile& file) {
    AddressRange extent{UINT64_MAX, 0};
    for (const Elf64_Shdr& section : file.sections()) {
        if ((section.sh_flags & SHF_EXECINSTR) == 0) continue;
        extent = {std::min(extent.start, section.sh_addr), std::max(extent.end, section.sh_addr + section.sh_size)};
    }
    return extent;
}

}  // namespace

DwarfIndex::DwarfIndex(const ElfFile& file, const ElfFile* shared)
    : shared_(shared == nullptr ? nullptr : std::make_unique<DwarfImage>(*shared, nullptr)),
      image_(file, shared_.get()),
      code_(extent_of_code(file)) {
    if (image_.dwarf() != nullptr) find_units();
}

bool DwarfIndex::too_slow() const { return spent_ >= kMaxCpuTime; }

template <typename Work>
void DwarfIndex::charge(Work work) {
    if (spent_ - spent_at_reopening_ > kReopeningInterval) {
        image_.reopen();
        spent_at_reopening_ = spent_;
    }
    const std::chrono::nanoseconds origin = thread_cpu_time() - spent_;
    unsigned steps = 0;
    work([&] {
        if (++steps % kStepsPerClockReading == 0) spent_ = thread_cpu_time() - origin;
        return !too_slow();
    });
    spent_ = thread_cpu_time() - origin;
}

// `.debug_aranges` would be quicker, but clang, Go and Rust may leave it out, for all units or for some.
void DwarfIndex::find_units() {
    std::vector<UnitRange> ranges;
    Dwarf_Off next = 0;
    for (Dwarf_Off offset = 0; !too_slow() && ranges.size() < kMaxUnitRanges; offset = next) {
        std::size_t header_size = 0;
        if (dwarf_nextcu(image_.dwarf(), offset, &next, &header_size, nullptr, nullptr, nullptr) != 0) break;
        charge([&](const KeepGoing& keep_going) {
            Dwarf_Die unit{};
            const Dwarf_Off root = offset + header_size;
            if (dwarf_offdie(image_.dwarf(), root, &unit) == nullptr) return;
            for (const AddressRange& range : live_ranges(unit, code_, keep_going)) ranges.push_back({range, root});
        });
    }
    unit_ranges_ = NestedRanges<UnitRange>(std::move(ranges));
}

const DwarfUnit* DwarfIndex::unit_at(Dwarf_Off root) {
    if (const auto found = units_.find(root); found != units_.end()) return &found->second;
    if (too_slow()) return nullptr;
    if (cached_records_ > kMaxCachedRecords) {
        units_.clear();
        cached_records_ = 0;
    }
    charge([&](const KeepGoing& keep_going) { units_.try_emplace(root, image_, root, code_, keep_going); });
    cached_records_ += units_.at(root).size();
    if (!too_slow()) return &units_.at(root);
    units_.erase(root);  // its walk was cut short, so it could name a line after the wrong function
    return nullptr;
}

std::vector<DwarfFrame> DwarfIndex::locate(std::uint64_t address) {
    const UnitRange* range = unit_ranges_.innermost(address);
    const DwarfUnit* unit = range == nullptr ? nullptr : unit_at(range->root);
    return unit == nullptr ? std::vector<DwarfFrame>{} : unit->locate(address);
}

}  // namespace heaptap
