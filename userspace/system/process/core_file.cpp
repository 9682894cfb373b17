#include "system/process/core_file.h"

#include <elf.h>

#include <algorithm>
#include <cstring>

namespace heaptap {
namespace {

bool read_exactly(int file, std::uint64_t offset, std::span<std::byte> into) {
    return pread(file, into.data(), into.size(), static_cast<off_t>(offset)) == std::ssize(into);
}

bool is_all_zeros(std::span<const std::byte> bytes) {
    return bytes[0] == std::byte{0} && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0;
}

}  // namespace

CoreFile::CoreFile(Fd file, FindProgram find_program)
    : file_(std::move(file)), find_program_(std::move(find_program)), layout_(read_core_layout(file_.get())) {}

// Both the kernel and gcore dump the first page of each ELF file, which holds its headers and its build id. The ELF
// header itself is left out of the comparison, since `strip` changes it.
bool CoreFile::starts_alike(const Mapping& first, int program) {
    Elf64_Ehdr header{};
    if (copy(first.start, std::as_writable_bytes(std::span(&header, 1)), false) != Result::Read) {
        return true;
    }
    constexpr std::size_t kComparedBytes = 1024 - sizeof header;
    std::array<std::byte, kComparedBytes> kept{};
    std::array<std::byte, kComparedBytes> found{};
    copy(first.start + sizeof header, kept, false);
    return read_exactly(program, sizeof header, found) && kept == found;
}

int CoreFile::program_file(const Mapping& mapping) {
    const std::scoped_lock lock(mutex_);
    if (const auto known = programs_.find(mapping.path); known != programs_.end()) return known->second;
    const auto first = std::ranges::find_if(
        layout_.mappings, [&](const Mapping& each) { return each.inode == mapping.inode && each.file_offset == 0; });
    int program = mapping.inode == 0 ? -1 : find_program_(mapping, mapping.path == layout_.program);
    if (first != layout_.mappings.end()) {
        if (program >= 0 && !starts_alike(*first, program)) program = -1;
        std::array<std::byte, SELFMAG> magic{};
        copy(first->start, magic, false);
        const bool is_elf = std::memcmp(magic.data(), ELFMAG, SELFMAG) == 0;
        if (program < 0 && is_elf && mapping.inode != 0) missing_programs_.push_back(mapping.path);
    }
    return programs_[mapping.path] = program;
}

std::vector<std::string> CoreFile::missing_programs() {
    const std::scoped_lock lock(mutex_);
    return missing_programs_;
}

MemoryReader::Result CoreFile::copy(std::uint64_t address, std::span<std::byte> into, bool from_programs) {
    std::ranges::fill(into, std::byte{0});
    const std::uint64_t end = address + into.size();
    if (end < address) return Result::Unmapped;
    const std::vector<Mapping>& mappings = layout_.mappings;
    Result worst = Result::Read;
    std::uint64_t mapped = 0;
    for (auto each = std::ranges::upper_bound(mappings, address, {}, &Mapping::end);
         each != mappings.end() && each->start < end; ++each) {
        const CoreLayout::Contents& contents = layout_.contents[each - mappings.begin()];
        const std::uint64_t start = std::max(address, each->start);
        const std::uint64_t within = start - each->start;
        const auto part = into.subspan(start - address, std::min(end, each->end) - start);
        mapped += part.size();
        const auto kept = part.first(std::min(part.size(), contents.bytes - std::min(within, contents.bytes)));
        if (!kept.empty() && !read_exactly(file_.get(), contents.offset + within, kept)) worst = Result::NotResident;
        const auto rest = part.subspan(kept.size());
        if (rest.empty()) continue;
        // A writable mapping that is truncated in the core may have been modified, so its file is no substitute.
        const int program = from_programs && !(each->writable && contents.is_cut) ? program_file(*each) : -1;
        const auto offset = static_cast<off_t>(each->file_offset + within + kept.size());
        if (program < 0 || pread(program, rest.data(), rest.size(), offset) <= 0) worst = Result::NotResident;
    }
    return mapped < into.size() ? std::max(worst, Result::Unmapped) : worst;
}

// MADV_DONTDUMP and coredump_filter leave whole mappings out. The kernel writes an empty segment for those, as it does
// for untouched ones. gcore writes no segment, so guess by position: a new mapping lies just below an existing one.
bool CoreFile::may_be_left_out(std::uint64_t address) {
    constexpr std::uint64_t kLargestMapping = std::uint64_t{1} << 40U;
    const auto next = std::ranges::upper_bound(layout_.mappings, address, {}, &Mapping::end);
    if (next == layout_.mappings.end()) return false;
    if (next->start <= address) return next->writable && layout_.contents[next - layout_.mappings.begin()].bytes == 0;
    const bool is_among_libraries = next->path != layout_.program && next->path != "[stack]" &&
                                    address > kLargestMapping && next->start - address < kLargestMapping;
    return !layout_.lists_all_mappings && is_among_libraries;
}

const std::vector<bool>& CoreFile::filled_pages(std::size_t segment) {
    const std::scoped_lock lock(mutex_);
    const auto [entry, is_new] = filled_.try_emplace(segment);
    if (!is_new) return entry->second;
    const CoreLayout::Contents& contents = layout_.contents[segment];
    const std::uint64_t page = system_page_bytes();
    std::vector<std::byte> buffer(std::min(64 * page, contents.bytes));
    for (std::uint64_t done = 0; done < contents.bytes; done += buffer.size()) {
        const std::span piece(buffer.data(), std::min(buffer.size(), contents.bytes - done));
        const bool was_read = read_exactly(file_.get(), contents.offset + done, piece);
        for (std::size_t at = 0; at < piece.size(); at += page) {
            entry->second.push_back(was_read && !is_all_zeros(piece.subspan(at, std::min(page, piece.size() - at))));
        }
    }
    return entry->second;
}

void CoreFile::for_each_filled(AddressRange range, const std::function<void(AddressRange)>& visit) {
    const std::vector<Mapping>& mappings = layout_.mappings;
    const std::uint64_t page = system_page_bytes();
    for (auto each = std::ranges::upper_bound(mappings, range.start, {}, &Mapping::end);
         each != mappings.end() && each->start < range.end; ++each) {
        const std::size_t segment = each - mappings.begin();
        const std::vector<bool>& filled = filled_pages(segment);
        const std::uint64_t end = std::min(range.end, each->start + layout_.contents[segment].bytes);
        for (std::uint64_t start = std::max(range.start, each->start); start < end;) {
            const std::uint64_t index = (start - each->start) / page;
            const std::uint64_t next = std::min(end, each->start + (index + 1) * page);
            if (filled[index]) visit({start, next});
            start = next;
        }
    }
}

std::vector<AddressRange> CoreFile::resident_ranges(AddressRange range) {
    std::vector<AddressRange> ranges;
    for_each_filled(range, [&](AddressRange part) {
        if (ranges.empty() || ranges.back().end != part.start) ranges.push_back(part);
        ranges.back().end = part.end;
    });
    return ranges;
}

std::uint64_t CoreFile::resident_bytes(AddressRange range) {
    std::uint64_t bytes = 0;
    for_each_filled(range, [&](AddressRange part) { bytes += part.end - part.start; });
    return bytes;
}

}  // namespace heaptap
