#include "system/process/memory.h"

#include <algorithm>

namespace heaptap {
namespace {

using Result = MemoryReader::Result;

/// Past this size it pays to ask smaps whether a mapping has any pages: before Linux 6.7, pagemap takes 7 ms for each
/// empty GiB.
constexpr std::uint64_t kVastBytes = std::uint64_t{4} << 30U;

void add_range(std::vector<AddressRange>& ranges, AddressRange range) {
    if (!ranges.empty() && ranges.back().end == range.start) {
        ranges.back().end = range.end;
    } else {
        ranges.push_back(range);
    }
}

std::span<const Mapping> overlapping(const std::vector<Mapping>& mappings, AddressRange range) {
    const auto first = std::ranges::upper_bound(mappings, range.start, {}, &Mapping::end);
    return {first, std::ranges::lower_bound(first, mappings.end(), range.end, {}, &Mapping::start)};
}

}  // namespace

const Mapping* MemoryReader::mapping_at(std::uint64_t address) {
    const auto found = overlapping(mappings(), {address, address + 1});
    return found.empty() ? nullptr : found.data();
}

Result MemoryReader::read_resident(std::uint64_t address, std::span<std::byte> into) {
    if (read(address, into) == Result::Read) return Result::Read;
    Result worst = Result::Read;
    while (!into.empty()) {
        const auto part =
            into.first(std::min<std::uint64_t>(into.size(), system_page_bytes() - address % system_page_bytes()));
        const Result result = read(address, part);
        if (result != Result::Read) std::ranges::fill(part, std::byte{0});
        worst = std::max(worst, result);
        address += part.size();
        into = into.subspan(part.size());
    }
    return worst;
}

std::vector<AddressRange> MemoryReader::resident_ranges(AddressRange range) {
    std::vector<AddressRange> ranges;
    for (const Mapping& mapping : overlapping(mappings(), range)) {
        const AddressRange part{std::max(range.start, mapping.start), std::min(range.end, mapping.end)};
        if (part.start < part.end) add_range(ranges, part);
    }
    return ranges;
}

std::uint64_t MemoryReader::resident_bytes(AddressRange range) {
    std::uint64_t bytes = 0;
    for (const AddressRange part : resident_ranges(range)) bytes += part.end - part.start;
    return bytes;
}

MappingSizes MemoryReader::sizes(const Mapping& mapping) {
    const std::uint64_t resident = resident_bytes({mapping.start, mapping.end});
    const bool anonymous = !mapping.shared && (mapping.inode == 0 || mapping.writable);
    return {.resident_bytes = resident, .anonymous_bytes = anonymous ? resident : 0, .proportional_bytes = resident};
}

ProcessMemory::ProcessMemory(std::shared_ptr<ProcessAccess> access)
    : access_(std::move(access)), page_map_(access_->page_map(), access_->meter()) {}

const std::vector<Mapping>& ProcessMemory::mappings() {
    std::call_once(mappings_read_, [this] { mappings_ = access_->mappings(); });
    return mappings_;
}

const std::vector<SizedRange>& ProcessMemory::all_sizes() {
    std::call_once(sizes_read_, [this] { sizes_ = access_->sizes(); });
    return sizes_;
}

std::uint64_t ProcessMemory::swapped_bytes(AddressRange range) {
    std::uint64_t bytes = 0;
    for (auto each = std::ranges::upper_bound(all_sizes(), range.start, {}, &SizedRange::end);
         each != sizes_.end() && each->start < range.end; ++each) {
        const AddressRange part{std::max(each->start, range.start), std::min(each->end, range.end)};
        if (each->sizes.swapped_bytes == 0 || (part.start == each->start && part.end == each->end)) {
            bytes += each->sizes.swapped_bytes;
            continue;
        }
        page_map_.for_each_run(part, [&](AddressRange run, PageState state) {
            if (state == PageState::Swapped) bytes += run.end - run.start;
        });
    }
    return bytes;
}

// Mappings can grow, split or merge between reading maps and smaps. For those, prorate the smaps figures by pagemap.
MappingSizes ProcessMemory::sizes(const Mapping& mapping) {
    auto each = std::ranges::upper_bound(all_sizes(), mapping.start, {}, &SizedRange::end);
    if (each != sizes_.end() && each->start == mapping.start && each->end == mapping.end) return each->sizes;
    const std::scoped_lock lock(shared_out_mutex_);
    const auto [known, is_new] = shared_out_.try_emplace(mapping.start);
    MappingSizes& sum = known->second;
    if (is_new && (each == sizes_.end() || each->start >= mapping.end)) {  // it is newer than smaps
        page_map_.for_each_present({mapping.start, mapping.end},
                                   [&](AddressRange run) { sum.resident_bytes += size_of(run); });
        sum.anonymous_bytes = mapping.is_anonymous() ? sum.resident_bytes : 0;
    }
    for (; is_new && each != sizes_.end() && each->start < mapping.end; ++each) {
        const AddressRange part{std::max(each->start, mapping.start), std::min(each->end, mapping.end)};
        const std::uint64_t whole = each->sizes.resident_bytes;
        if (whole == 0) continue;
        std::uint64_t present = 0;
        page_map_.for_each_present(part, [&](AddressRange run) { present += run.end - run.start; });
        const std::uint64_t resident = std::min(present, whole);
        const auto share = [&](std::uint64_t bytes) {
            return static_cast<std::uint64_t>(static_cast<double>(bytes) / static_cast<double>(whole) *
                                              static_cast<double>(resident));
        };
        sum.resident_bytes += resident;
        for (const auto figure :
             {&MappingSizes::anonymous_bytes, &MappingSizes::proportional_bytes, &MappingSizes::swapped_bytes,
              &MappingSizes::shared_bytes, &MappingSizes::lazy_free_bytes, &MappingSizes::huge_bytes,
              &MappingSizes::hugetlb_bytes})
            sum.*figure += share(each->sizes.*figure);
    }
    return sum;
}

Result ProcessMemory::read_absent(std::uint64_t address, std::span<std::byte> into, Purpose purpose) {
    std::ranges::fill(into, std::byte{0});
    if (mappings().empty()) return Result::ProcessGone;
    const std::uint64_t end = address + into.size();
    Result worst = Result::Read;
    std::uint64_t mapped = 0;
    for (const Mapping& mapping : overlapping(mappings(), {address, end})) {
        const std::uint64_t start = std::max(address, mapping.start);
        const auto part = into.subspan(start - address, std::min(end, mapping.end) - start);
        mapped += part.size();
        if (mapping.is_anonymous()) continue;
        const int file = purpose == Purpose::Exact && !mapping.shared ? access_->program_file(mapping) : -1;
        const auto offset = static_cast<off_t>(mapping.file_offset + (start - mapping.start));
        if (file < 0 || pread(file, part.data(), part.size(), offset) <= 0) worst = Result::NotResident;
    }
    return mapped < into.size() ? std::max(worst, Result::Unmapped) : worst;
}

Result ProcessMemory::read_runs(std::uint64_t address, std::span<std::byte> into, Purpose purpose) {
    const auto fail = [&](Result result) {
        std::ranges::fill(into, std::byte{0});
        return result;
    };
    if (access_->memory() < 0) return fail(Result::ProcessGone);
    if (address + into.size() < address) return fail(Result::Unmapped);
    Result worst = Result::Read;
    const Mapping* mapping =
        purpose == Purpose::Bulk && into.size() > system_page_bytes() ? mapping_at(address) : nullptr;
    access_->copy_pages(address, into, mapping != nullptr ? mapping->end : 0, [&](AddressRange run, PageState state) {
        const auto part = into.subspan(run.start - address, run.end - run.start);
        if (state == PageState::Absent) {
            worst = std::max(worst, read_absent(run.start, part, purpose));
        } else {
            std::ranges::fill(part, std::byte{0});
            worst = std::max(worst, state == PageState::Swapped ? Result::NotResident : Result::ProcessGone);
        }
    });
    return worst;
}

// Trust the cache for a present page, which halves the cost of a small read. Look an absent page up again: reading new
// contents as zeros would hide pointers.
Result ProcessMemory::read(std::uint64_t address, std::span<std::byte> into) {
    if (into.empty()) return Result::Read;
    const bool small = into.size() <= 2 * system_page_bytes() && access_->memory() >= 0;
    if (small && page_map_.present_bytes({address, address + into.size()}) == into.size()) {
        const PageState state = access_->copy_present(address, into);
        return state == PageState::Present ? Result::Read
               : state == PageState::Gone  ? Result::ProcessGone
                                           : Result::Unmapped;
    }
    return read_runs(address, into, Purpose::Exact);
}

Result ProcessMemory::read_resident(std::uint64_t address, std::span<std::byte> into) {
    return read_runs(address, into, Purpose::Bulk);
}

std::vector<AddressRange> ProcessMemory::resident_ranges(AddressRange range) {
    std::vector<AddressRange> ranges;
    const auto add_present = [&](AddressRange part) {
        page_map_.for_each_present(part, [&](AddressRange run) { add_range(ranges, run); });
    };
    if (range.end <= range.start) return ranges;
    if (range.end - range.start < kVastBytes) {
        add_present(range);
        return ranges;
    }
    for (const Mapping& mapping : overlapping(mappings(), range)) {
        if (sizes(mapping).resident_bytes == 0) continue;
        add_present({std::max(range.start, mapping.start), std::min(range.end, mapping.end)});
    }
    return ranges;
}

std::uint64_t ProcessMemory::resident_bytes(AddressRange range) {
    if (range.end <= range.start) return 0;
    return range.end - range.start < kVastBytes ? page_map_.present_bytes(range) : MemoryReader::resident_bytes(range);
}

}  // namespace heaptap
