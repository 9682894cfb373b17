#include "allocators/slabs/table_reader.h"

#include <set>

namespace heaptap {
namespace {

constexpr std::size_t kCachedTablePages = 2048;
constexpr std::uint64_t kStepsOfSystemCall = 64;

// The densest sound heap has a free block, and so a step, in every 8 bytes.
std::uint64_t steps_for(MemoryReader& memory) {
    constexpr std::uint64_t kMinSteps = 1 << 24;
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
    : memory_(&memory), steps_left_(max_steps), tags_(kCachedTablePages), pages_(new PageWords[kCachedTablePages]) {}

bool TableReader::spend(std::uint64_t steps) {
    steps_left_ -= std::min(steps, steps_left_);
    blind_reads_ += exhausted() ? 1 : 0;
    return !exhausted();
}

const std::byte* TableReader::page(std::uint64_t number) {
    if (!spend(1)) return nullptr;
    // Folded, since tables are often aligned to large powers of two.
    const std::size_t slot = (number + (number >> 11) * 613) % kCachedTablePages;
    const auto bytes = std::as_writable_bytes(std::span(pages_[slot]));
    Tag& tag = tags_[slot];
    if (tag.number == number && tag.generation == generation_) return bytes.data();
    tag = {};
    if (!spend(kStepsOfSystemCall)) return nullptr;
    const MemoryReader::Result result = memory_->read(number * kPageBytes, bytes);
    if (result != MemoryReader::Result::Read) {
        blind_reads_ += result != MemoryReader::Result::Unmapped ? 1 : 0;
        return nullptr;
    }
    tag = {number, generation_};
    return bytes.data();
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
    return mapping != nullptr && mapping->writable && mapping->inode == 0;
}

std::vector<StaticData> static_data(MemoryReader& memory, std::uint64_t min_bytes) {
    std::set<std::uint64_t> files_with_code;
    for (const Mapping& mapping : memory.mappings()) {
        if (mapping.executable && mapping.inode != 0) files_with_code.insert(mapping.inode);
    }
    std::vector<StaticData> all;
    const Mapping* last = nullptr;  // taken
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
