#include "heap/allocators/slabs/table_reader.h"

#include <set>

namespace heaptap {
namespace {

constexpr std::uint64_t kStepsOfLoadingPage = 64;

// The densest sound heap has a free block, and so a step, in every 8 bytes.
std::uint64_t steps_for(MemoryReader& memory) {
    constexpr std::uint64_t kMinSteps = 1 << 24;
    // A walk gets 16 Mi steps, plus one per 2 writable bytes of the process, up to this limit. A sound heap needs
    // fewer. When the steps run out, the rest of the heap counts as other mappings.
    constexpr std::uint64_t kMaxSteps = std::uint64_t{1} << 37;
    std::uint64_t steps = kMinSteps;
    for (const Mapping& mapping : memory.mappings()) {
        if (mapping.writable) steps = std::min(steps + (mapping.end - mapping.start) / 2, kMaxSteps);
    }
    return steps;
}

}  // namespace

TableReader::TableReader(MemoryReader& memory) : TableReader(memory, steps_for(memory)) {}

TableReader::TableReader(MemoryReader& memory, std::uint64_t max_steps)
    : memory_(&memory), steps_left_(max_steps), tags_(kCachedPages), pages_(new PageWords[kCachedPages]) {}

bool TableReader::load(std::uint64_t first, std::size_t count) {
    const auto tags = std::span(tags_).subspan(slot_of(first), count);
    std::ranges::fill(tags, Tag{});
    if (!spend(count * kStepsOfLoadingPage)) return false;
    const MemoryReader::Result result =
        memory_->read(first * kPageBytes, std::as_writable_bytes(std::span(&pages_[slot_of(first)], count)));
    if (result != MemoryReader::Result::Read) {
        blind_reads_ += result != MemoryReader::Result::Unmapped ? 1 : 0;
        return false;
    }
    for (Tag& tag : tags) tag = {first++, generation_};
    return true;
}

void TableReader::prefetch(AddressRange range) {
    constexpr std::uint64_t kMaxPages = 128;
    const std::uint64_t first = range.start / kPageBytes;
    if (range.end <= range.start || is_cached(first)) return;
    const std::uint64_t count = std::min({(range.end - 1) / kPageBytes + 1 - first, kMaxPages,
                                          kCachedPages - slot_of(first), kCachedPages - first % kCachedPages});
    const std::uint64_t blind_reads = blind_reads_;
    load(first, count);
    blind_reads_ = blind_reads;
}

bool TableReader::read(std::uint64_t address, std::span<std::byte> into) {
    while (!into.empty()) {
        const std::size_t length = std::min<std::uint64_t>(into.size(), kPageBytes - address % kPageBytes);
        const std::byte* bytes = page(address / kPageBytes);
        if (bytes == nullptr) return false;
        std::memcpy(into.data(), bytes + address % kPageBytes, length);
        address += length;
        into = into.subspan(length);
    }
    return true;
}

bool TableReader::is_anonymous(std::uint64_t address) const {
    const Mapping* mapping = memory_->mapping_at(address);
    return mapping != nullptr && mapping->writable && mapping->is_anonymous();
}

std::vector<StaticData> static_data(MemoryReader& memory, std::uint64_t min_bytes) {
    std::set<std::uint64_t> files_with_code;
    for (const Mapping& mapping : memory.mappings()) {
        if (mapping.executable && mapping.inode != 0) files_with_code.insert(mapping.inode);
    }
    std::vector<StaticData> all;
    const Mapping* last = nullptr;  // the file mapping that was added last
    for (const Mapping& mapping : memory.mappings()) {
        if (!mapping.writable || mapping.shared) continue;
        const bool adjoins = last != nullptr && last->end == mapping.start;
        if (adjoins && (mapping.inode == last->inode || mapping.inode == 0)) {
            all.back().end = mapping.end;
        } else if (files_with_code.contains(mapping.inode)) {
            all.push_back({{mapping.start, mapping.end}});
        } else {
            continue;
        }
        last = mapping.inode != 0 ? &mapping : nullptr;
    }
    std::erase_if(all, [&](const StaticData& data) { return data.end - data.start < min_bytes; });
    return all;
}

}  // namespace heaptap
