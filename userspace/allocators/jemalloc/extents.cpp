#include "allocators/jemalloc/extents.h"

#include <array>

namespace heaptap::jemalloc {
namespace {

// The tree has two levels of 18 bits above a page's 12. A leaf entry is a size class above a pointer above flags.
constexpr unsigned kPageBits = 12;
constexpr unsigned kLevelBits = 18;
constexpr std::uint64_t kLevelMask = (1U << kLevelBits) - 1;
constexpr unsigned kSizeClassShift = 48;
constexpr std::uint64_t kExtentPointerMask = ((1ULL << kSizeClassShift) - 1) & ~63ULL;
constexpr std::uint64_t kSlabFlag = 1;
constexpr std::uint64_t kMaxSizeClass = 160;  // the class of a free extent is far above

using SlabBitmap = std::array<std::uint64_t, 8>;  // a set bit is a free region
struct ExtentRecord {
    std::uint64_t bits;
    std::uint64_t base;
    std::uint64_t size_and_serial;
    std::array<std::uint64_t, 5> links;
    SlabBitmap bitmap;  // other data, unless it is a slab
};

struct Extent {
    ExtentRecord record;
    std::uint64_t size;
    std::uint64_t size_class;
    std::optional<SlabBitmap> free_regions;  // of a slab
};

std::uint64_t root_index(std::uint64_t address) { return address >> (kPageBits + kLevelBits) & kLevelMask; }

/// Four classes to each doubling, after the multiples of the quantum and, below 16, one of 8 bytes.
std::uint64_t class_size(std::uint64_t size_class, std::uint64_t quantum) {
    if (quantum > 8 && size_class-- == 0) return 8;
    if (size_class < 4) return (size_class + 1) * quantum;
    const std::uint64_t step = quantum << (size_class / 4 - 1);
    return step * (4 + size_class % 4 + 1);
}

/// The extent in use that holds `address`.
std::optional<Extent> extent_at(MemoryReader& memory, std::uint64_t leaf, std::uint64_t address) {
    const auto entry = memory.value_at<std::uint64_t>(leaf + (address >> kPageBits & kLevelMask) * 8).value_or(0);
    const std::uint64_t place = entry & kExtentPointerMask;
    if (place == 0 || entry >> kSizeClassShift >= kMaxSizeClass) return std::nullopt;
    const auto record = memory.value_at<ExtentRecord>(place);
    if (!record) return std::nullopt;
    Extent extent{.record = *record,
                  .size = record->size_and_serial >> kPageBits << kPageBits,
                  .size_class = entry >> kSizeClassShift};
    if (address - record->base >= extent.size) return std::nullopt;
    if ((entry & kSlabFlag) != 0) extent.free_regions = record->bitmap;
    return extent;
}

bool holds_block(const Extent& extent, std::uint64_t address, std::uint64_t size, std::uint64_t quantum) {
    const std::uint64_t region_size = class_size(extent.size_class, quantum);
    const std::uint64_t offset = address - extent.record.base;
    if (region_size < size) return false;
    if (!extent.free_regions) return offset == 0;
    const std::uint64_t region = offset / region_size;
    return offset % region_size == 0 && region / 64 < extent.free_regions->size() &&
           (extent.free_regions->at(region / 64) >> region % 64 & 1) == 0;
}

/// Whether the extent is what jemalloc would have made for this request, down to its count of free regions.
bool fits_exactly(const Extent& extent, std::uint64_t size, std::uint64_t quantum) {
    const std::uint64_t region_size = class_size(extent.size_class, quantum);
    if (region_size < size || (extent.size_class > 0 && class_size(extent.size_class - 1, quantum) >= size))
        return false;
    if (!extent.free_regions) return region_size <= extent.size;
    if (extent.size % region_size != 0 || extent.size / region_size > 64 * extent.free_regions->size()) return false;
    std::uint64_t free = 0;
    for (std::uint64_t region = 0; region < extent.size / region_size; region++) {
        free += extent.free_regions->at(region / 64) >> region % 64 & 1;
    }
    constexpr std::uint64_t kCountMask = 1023;
    return (extent.record.bits >> 28 & kCountMask) == free ||
           (extent.record.bits >> 26 & kCountMask) == free;  // 5.3, 5.2
}

/// The file's writable mappings, and the anonymous one that continues its zeroed data.
std::vector<Mapping> data_of(MemoryReader& memory, const std::string& path) {
    std::vector<Mapping> data;
    for (const Mapping& mapping : memory.mappings()) {
        const bool continues =
            !data.empty() && data.back().inode != 0 && data.back().end == mapping.start && mapping.inode == 0;
        if (mapping.writable && (mapping.path == path || continues)) data.push_back(mapping);
    }
    return data;
}

}  // namespace

std::optional<ExtentJudge::Layout> ExtentJudge::search(MemoryReader& memory, std::uint64_t address,
                                                       std::uint64_t size) const {
    constexpr std::uint64_t kMaxBytesSearched = 64 << 20;
    constexpr std::uint64_t kPageBytes = 1U << kPageBits;
    std::size_t candidates_left = 65536;
    std::array<std::uint64_t, kPageBytes / 8> words{};
    for (const Mapping& mapping : data_of(memory, path_)) {
        for (std::uint64_t page = mapping.start; page < std::min(mapping.end, mapping.start + kMaxBytesSearched);
             page += kPageBytes) {
            if (memory.read(page, std::as_writable_bytes(std::span(words))) != MemoryReader::Result::Read) continue;
            for (std::size_t index = 0; index < words.size(); index++) {
                const std::uint64_t leaf = words.at(index);
                if (leaf >> 32 == 0 || (leaf & ~kExtentPointerMask) != 0) continue;
                if (candidates_left-- == 0) return std::nullopt;
                const auto extent = extent_at(memory, leaf, address);
                for (const std::uint64_t quantum : {16, 8}) {
                    if (extent && fits_exactly(*extent, size, quantum))
                        return Layout{page + (index - root_index(address)) * 8, quantum};
                }
            }
        }
    }
    return std::nullopt;
}

Inspection::Verdict ExtentJudge::judge(MemoryReader& memory, std::uint64_t address, std::uint64_t size) {
    constexpr int kMaxSearches = 32;  // one fails for a block that has been freed
    if (!layout_ && failed_searches_ < kMaxSearches) {
        layout_ = search(memory, address, size);
        if (!layout_) failed_searches_++;
    }
    if (!layout_) return Inspection::Verdict::Unknown;
    const std::uint64_t branch = layout_->root + root_index(address) * 8;
    if (branch != last_branch_ || last_leaf_ == 0) last_leaf_ = memory.value_at<std::uint64_t>(branch).value_or(0);
    last_branch_ = branch;
    const auto extent = extent_at(memory, last_leaf_, address);
    if (!extent) return Inspection::Verdict::Freed;
    // The smallest sizes fit either quantum, so the first block may have left it undecided.
    if (!fits_exactly(*extent, size, layout_->quantum) && !layout_->quantum_proven && fits_exactly(*extent, size, 8))
        layout_->quantum = 8;
    layout_->quantum_proven |= extent->size_class > 1 && fits_exactly(*extent, size, layout_->quantum);
    return holds_block(*extent, address, size, layout_->quantum) ? Inspection::Verdict::Allocated
                                                                 : Inspection::Verdict::Freed;
}

}  // namespace heaptap::jemalloc
