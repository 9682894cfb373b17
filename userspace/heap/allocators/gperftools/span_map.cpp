#include "heap/allocators/gperftools/span_map.h"

#include <cstddef>

namespace heaptap::gperftools {
namespace {

constexpr std::size_t kMaxClasses = 128;
constexpr std::uint64_t kLargestClassBytes = 256 << 10;
constexpr std::uint8_t kLocationMask = 3;
constexpr std::uint8_t kInUse = 0;
constexpr std::uint8_t kFreeAndResident = 1;

/// Class 0 has no spans, so both of its rings point at themselves. The lists after it have consecutive classes.
bool find_central_lists(TableReader& reader, const StaticData& data, SpanMap& map) {
    constexpr std::uint64_t kMaxPadding = 128;
    data.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
        if (word + offsetof(SpanRecord, next) != place) return true;
        const std::uint64_t first = word - offsetof(CentralList, exhausted);
        const std::uint64_t other = first + offsetof(CentralList, with_room);
        if (reader.word(other + offsetof(SpanRecord, next)) != other) return true;
        for (std::uint64_t stride = sizeof(CentralList); stride < sizeof(CentralList) + kMaxPadding; stride += 8) {
            std::uint64_t count = 0;
            while (count < 8 && reader.word(first + count * stride + offsetof(CentralList, size_class)) == count)
                count++;
            if (count < 8) continue;
            map.central_lists = first;
            map.central_stride = stride;
            return false;
        }
        return true;
    });
    return map.central_lists != 0;
}

/// An array of 32-bit sizes: 0, 8, 16, and on upwards to the largest class.
std::vector<std::uint32_t> class_sizes_at(TableReader& reader, std::uint64_t place) {
    const auto array = reader.get<std::array<std::uint32_t, kMaxClasses>>(place);
    if (!array || (*array)[0] != 0) return {};
    std::vector<std::uint32_t> sizes{0};
    for (const std::uint32_t size : std::span(*array).subspan(1)) {
        if (size <= sizes.back() || size % 8 != 0) break;
        sizes.push_back(size);
        if (size == kLargestClassBytes && sizes.size() > 32) return sizes;
    }
    return {};
}

bool find_class_sizes(TableReader& reader, const StaticData& data, SpanMap& map) {
    constexpr std::uint64_t kZeroThenEight = std::uint64_t{8} << 32;
    constexpr std::uint64_t kEightThenSixteen = std::uint64_t{16} << 32 | 8;
    data.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
        if (word == kZeroThenEight) map.class_sizes = class_sizes_at(reader, place);
        if (word == kEightThenSixteen) map.class_sizes = class_sizes_at(reader, place - 4);
        return map.class_sizes.empty();
    });
    return !map.class_sizes.empty();
}

/// The address of the record of any one span of small objects, or 0.
std::uint64_t any_span(TableReader& reader, const SpanMap& map) {
    for (std::size_t size_class = 1; size_class < map.class_sizes.size(); size_class++) {
        for (const std::uint64_t offset : {offsetof(CentralList, exhausted), offsetof(CentralList, with_room)}) {
            const std::uint64_t ring = map.central_lists + size_class * map.central_stride + offset;
            const std::uint64_t span = reader.word(ring + offsetof(SpanRecord, next));
            if (span != ring && is_pointer(span)) return span;
        }
    }
    return 0;
}

/// The root's slot is the word of .bss that leads to a known span. The size of a page is a build option.
bool find_page_map(TableReader& reader, const StaticData& data, SpanMap& map) {
    constexpr unsigned kAddressBits = 48;
    const std::uint64_t span = any_span(reader, map);
    const std::uint64_t page = span != 0 ? reader.word(span) : 0;
    for (unsigned page_bits = 12; page_bits <= 18; page_bits++) {
        const std::uint64_t address = page << page_bits;
        if (!reader.is_anonymous(address)) continue;
        const unsigned leaf_bits = (kAddressBits - page_bits + 1) / 2;
        PageTree tree{
            .root_bits = kAddressBits - page_bits - leaf_bits, .leaf_bits = leaf_bits, .page_bits = page_bits};
        data.scan(reader, [&](std::uint64_t place, std::uint64_t leaf) {
            if (!is_pointer(leaf) || !reader.is_anonymous(leaf) ||
                reader.word(leaf + tree.leaf_index(address) * 8) != span)
                return true;
            tree.root = place - tree.root_index(address) * 8;
            if (!data.contains(tree.root) || tree.root_range().end > data.end) return true;
            map.tree = tree;
            return false;
        });
        if (map.tree.root != 0) return true;
    }
    return false;
}

}  // namespace

ReadStatus SpanMap::read(TableReader& reader, std::uint64_t address, Slab& slab) const {
    const std::uint64_t place = tree.entry(reader, address);
    if (place == 0) return ReadStatus::Absent;
    const auto span = reader.get<SpanRecord>(place);
    if (!span) return ReadStatus::Torn;
    const AddressRange range{span->first_page << tree.page_bits, (span->first_page + span->pages) << tree.page_bits};
    // Only the first and the last page of a large or free span are kept up to date.
    if (!range.contains(address)) return ReadStatus::Torn;
    if (tree.entry(reader, range.start) != place || tree.entry(reader, range.end - 1) != place) return ReadStatus::Torn;
    slab.range = range;

    const std::uint8_t location = span->flags & kLocationMask;
    if (location != kInUse) {
        slab.free_kind = location == kFreeAndResident ? FreeKind::Releasable : FreeKind::Pinned;
        return ReadStatus::Sound;
    }
    if (span->size_class >= class_sizes.size()) return ReadStatus::Torn;
    const std::uint64_t bytes = range.end - range.start;
    const std::uint64_t size = span->size_class == 0 ? bytes : class_sizes[span->size_class];
    if (!slab.cut(range.start, size, bytes / size, Slot::Used)) return ReadStatus::Torn;
    if (span->size_class == 0) return ReadStatus::Sound;
    slab.prefetch(reader, slab.slots.size() - span->objects_out);
    const auto free = slab.mark_list(span->free_objects, Slot::Free,
                                     [&](std::uint64_t node) { return reader.get<std::uint64_t>(node); });
    return free && *free + span->objects_out == slab.slots.size() ? ReadStatus::Sound : ReadStatus::Torn;
}

bool SpanMap::is_object(TableReader& reader, std::uint64_t address, std::size_t size_class) const {
    const auto span = reader.get<SpanRecord>(tree.entry(reader, address));
    return span && span->size_class == size_class &&
           (address - (span->first_page << tree.page_bits)) % class_sizes[size_class] == 0;
}

std::optional<SpanMap> find_span_map(TableReader& reader, const StaticData& data) {
    SpanMap map;
    if (find_central_lists(reader, data, map) && find_class_sizes(reader, data, map) &&
        find_page_map(reader, data, map))
        return map;
    return std::nullopt;
}

}  // namespace heaptap::gperftools
