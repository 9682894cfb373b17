// mimalloc 2. A segment begins with a record for each slice. The record of a page's first slice describes the page.
//
// Segments lie at multiples of 32 MiB, so each such address in anonymous memory is tried. The record layout is the
// known one under which the spans are contiguous and the pages' counts agree.
#include <algorithm>
#include <map>

#include "heap/allocators/mimalloc/page.h"
#include "heap/allocators/slabs/slab_walk.h"

namespace heaptap::mimalloc {
namespace {

constexpr std::uint64_t kSegmentBytes = 32 << 20;  // twice that before 2.0.8
constexpr std::uint64_t kMaxSlices = 2 * kSegmentBytes / kSliceBytes;

/// The fields just before the slices' records. The earlier fields differ in every version.
struct SegmentHeader {
    std::uint64_t slices;
    std::uint64_t header_slices;
    std::uint64_t is_huge;
    std::uint64_t records;
    std::uint64_t thread;
};

struct SliceHeader {
    std::uint32_t count;       // of slices in the page, or 0 if this is not its first
    std::uint32_t back_bytes;  // the distance back to the first slice's record
    std::uint16_t flags;
    std::uint16_t capacity;
    std::uint16_t reserved;
    std::uint16_t more_flags;
};

/// How far into its first slice a page's blocks begin.
enum class StartRule : std::uint8_t {
    Recorded,  // from 2.1.4, which also moved the other fields
    ByBlock,   // 2.1.0 to 2.1.2
    Fixed384,  // 2.0.9
    Fixed128,  // before 2.0.9
};

struct SegmentFormat {
    std::uint64_t header_offset = 0;
    StartRule rule = StartRule::Recorded;
    bool has_keys = false;
    bool is_pythons = false;  // free-threaded CPython adds three words to each record, and drops one of padding

    [[nodiscard]] std::uint64_t keys_offset() const { return rule == StartRule::Recorded ? 56 : 40; }
    [[nodiscard]] std::uint64_t thread_free_offset() const { return keys_offset() + (has_keys ? 16 : 0); }
    [[nodiscard]] std::uint64_t record_bytes() const { return thread_free_offset() + (is_pythons ? 56 : 40); }
    [[nodiscard]] std::uint64_t record_of(std::uint64_t segment, std::uint64_t slice) const {
        return segment + header_offset + sizeof(SegmentHeader) + slice * record_bytes();
    }
};

struct Segment : SegmentHeader {
    std::uint64_t start;

    [[nodiscard]] std::uint64_t address_of(std::uint64_t slice) const { return start + slice * kSliceBytes; }
};

std::optional<Segment> segment_at(TableReader& reader, std::uint64_t start, std::uint64_t header_offset) {
    constexpr std::uint64_t kMaxHugeSlices = 1 << 26;
    const auto header = reader.get<SegmentHeader>(start + header_offset);
    if (!header || header->is_huge > 1 || header->header_slices == 0 || header->header_slices > 8 ||
        header->records <= header->header_slices || header->records > std::min(header->slices, kMaxSlices) ||
        header->slices > (header->is_huge != 0 ? kMaxHugeSlices : kMaxSlices) ||
        reader.word(start + header_offset + sizeof *header) != header->header_slices)
        return std::nullopt;
    return Segment{*header, start};
}

std::uint64_t start_offset(StartRule rule, std::uint64_t block_bytes) {
    if (rule != StartRule::ByBlock) return block_bytes > 1024 ? 0 : (rule == StartRule::Fixed384 ? 384 : 128);
    if (block_bytes <= 64) return 3 * block_bytes;
    return block_bytes <= 512 ? block_bytes : 0;
}

Page read_page(TableReader& reader, const SegmentFormat& format, std::uint64_t record, const SliceHeader& slice,
               AddressRange range) {
    constexpr std::uint64_t kTooLargeToRecord = std::uint64_t{1} << 31;
    Page page{.record = record,
              .reserved = slice.reserved,
              .capacity = slice.capacity,
              .free = reader.word(record + 16),
              .thread_free = reader.word(record + format.thread_free_offset())};
    if (format.has_keys) page.keys = reader.get<std::array<std::uint64_t, 2>>(record + format.keys_offset());
    if (format.rule == StartRule::Recorded) {
        page.local_free = reader.word(record + 24);
        page.used = reader.word(record + 32) & UINT16_MAX;
        page.block_bytes = reader.word(record + 40);
        page.start = reader.word(record + 48);
    } else {
        page.used = reader.word(record + 24) & UINT32_MAX;
        page.block_bytes = reader.word(record + 24) >> 32;
        page.local_free = reader.word(record + 32);
        if (page.block_bytes >= kTooLargeToRecord) page.block_bytes = range.end - range.start;
        page.start = range.start + start_offset(format.rule, page.block_bytes);
    }
    return page;
}

/// Leaves the page's record in `page`.
ReadStatus read_span(TableReader& reader, const SegmentFormat& format, const Segment& segment, std::uint64_t index,
                     Slab& slab, Page& page) {
    if (index >= segment.records) return ReadStatus::Absent;
    auto slice = reader.get<SliceHeader>(format.record_of(segment.start, index));
    if (!slice) return ReadStatus::Torn;
    const std::uint64_t back = slice->back_bytes / format.record_bytes();
    if (back > index) return ReadStatus::Torn;
    const std::uint64_t first = index - back;
    const std::uint64_t record = format.record_of(segment.start, first);
    slice = reader.get<SliceHeader>(record);
    if (!slice || slice->back_bytes != 0 || slice->count <= back || first < segment.header_slices)
        return ReadStatus::Torn;
    if (first + slice->count > segment.slices) return ReadStatus::Torn;
    slab.range = {segment.address_of(first), segment.address_of(first + slice->count)};
    page = read_page(reader, format, record, *slice, slab.range);
    if (page.block_bytes > 1) return read_blocks(reader, page, slab);
    // Before 2.1.4, mi_collect leaves a segment alone while a thread owns it.
    if (format.rule == StartRule::Recorded || segment.thread == 0) slab.free_kind = FreeKind::Releasable;
    return ReadStatus::Sound;
}

/// Calls `visit(address)` wherever a segment could begin, in order, until it returns false.
template <typename Visit>
void for_each_boundary(TableReader& reader, Visit visit) {
    constexpr std::uint64_t kVastBytes = std::uint64_t{64} << 30;  // such as a sanitizer's shadow memory
    MemoryReader& memory = reader.memory();
    for (const Mapping& mapping : memory.mappings()) {
        if (!mapping.writable || !mapping.is_anonymous()) continue;
        const AddressRange whole{mapping.start, mapping.end};
        for (const AddressRange range :
             whole.end - whole.start > kVastBytes ? memory.resident_ranges(whole) : std::vector{whole}) {
            for (std::uint64_t start = round_down(range.start + kSegmentBytes - 1, kSegmentBytes);
                 range.contains(start); start += kSegmentBytes) {
                if (reader.exhausted() || !visit(start)) return;
            }
        }
    }
}

/// Scores how well `format` fits a segment. 0 unless the first spans are contiguous.
std::size_t score_of(TableReader& reader, const SegmentFormat& format, const Segment& segment) {
    constexpr std::size_t kMaxPagesRead = 32;
    std::size_t score = 1;
    std::size_t pages = 0;
    Slab slab;
    for (std::uint64_t index = segment.header_slices; index < segment.records; pages++) {
        const auto slice = reader.get<SliceHeader>(format.record_of(segment.start, index));
        if (!slice || slice->count == 0 || slice->back_bytes != 0) return pages < kMaxPagesRead ? 0 : score;
        slab.reset();
        Page page;
        if (pages < kMaxPagesRead && read_span(reader, format, segment, index, slab, page) == ReadStatus::Sound &&
            slab.stride != 0)
            score += page.reserved == (slab.range.end - slab.first) / slab.stride ? 2 : 1;
        index += slice->count;
    }
    return score;
}

std::optional<SegmentFormat> find_format(TableReader& reader) {
    constexpr std::uint64_t kMaxHeaderOffset = 512;
    constexpr std::size_t kEnoughScore = 64;
    std::map<std::tuple<std::uint64_t, StartRule, bool, bool>, std::size_t> scores;
    std::optional<SegmentFormat> best;
    std::size_t best_score = 0;
    for_each_boundary(reader, [&](std::uint64_t start) {
        for (std::uint64_t offset = 8; offset < kMaxHeaderOffset; offset += 8) {
            const auto segment = segment_at(reader, start, offset);
            if (!segment) continue;
            using enum StartRule;
            for (const StartRule rule : {Recorded, ByBlock, Fixed384, Fixed128}) {
                for (const auto& [has_keys, is_pythons] : {std::pair(false, false), {true, false}, {false, true}}) {
                    if (is_pythons && rule != ByBlock) continue;
                    const SegmentFormat format{offset, rule, has_keys, is_pythons};
                    const std::size_t score = scores[{offset, rule, has_keys, is_pythons}] +=
                        score_of(reader, format, *segment);
                    if (score > best_score) best = format;
                    best_score = std::max(score, best_score);
                }
            }
        }
        return best_score < kEnoughScore;
    });
    return best;
}

class SegmentHeap final : public PagedHeap {
  public:
    explicit SegmentHeap(const SegmentFormat& format) : format_(format) {}

    [[nodiscard]] std::uint64_t identity() const override { return 0; }
    [[nodiscard]] bool belongs_to_runtime() const override { return format_.is_pythons; }

  protected:
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        for_each_boundary(reader, [&](std::uint64_t start) {
            if (start < walk.position()) return true;
            const std::uint64_t blind_reads = reader.blind_reads();
            const auto segment = segment_at(reader, start, format_.header_offset);
            // mimalloc's mappings are aligned like its segments.
            if (reader.blind_reads() != blind_reads && reader.memory().mapping_at(start)->start % kSegmentBytes == 0)
                walk.lost({start, start + kSegmentBytes});
            if (!segment) return true;
            walk.table({start, segment->address_of(segment->header_slices)});
            for (std::uint64_t address = segment->address_of(segment->header_slices);
                 address < segment->address_of(segment->records);
                 address = std::max(address + kSliceBytes, walk.position()))
                walk.visit({address, address + kSliceBytes});
            return true;
        });
    }

    ReadStatus read_slab(TableReader& reader, std::uint64_t address, Slab& slab) override {
        auto segment = segment_at(reader, round_down(address, kSegmentBytes), format_.header_offset);
        if (!segment) segment = segment_at(reader, round_down(address, 2 * kSegmentBytes), format_.header_offset);
        if (!segment) return ReadStatus::Absent;
        Page page;
        const ReadStatus reading =
            read_span(reader, format_, *segment, (address - segment->start) / kSliceBytes, slab, page);
        if (reading != ReadStatus::Sound || slab.stride == 0) return reading;
        const std::uint64_t heap = reader.word(page.record + format_.thread_free_offset() + 8);
        const std::vector<std::uint64_t>& delayed = delayed_blocks(reader, heap, segment->thread);
        for (auto each = std::ranges::lower_bound(delayed, slab.first);
             each != delayed.end() && slab.slot_at(*each) != nullptr; ++each) {
            if (*slab.slot_at(*each) == Slot::Used) *slab.slot_at(*each) = Slot::Cached;
        }
        return reading;
    }

    Caches read_caches(TableReader& /*reader*/) override {
        delayed_.clear();
        delayed_count_ = 0;
        return {};
    }

  private:
    /// The first block that another thread frees in a full page goes on a list of the owning thread's heap. The head
    /// of that list is the word before the thread's id, and its keys are three words after that.
    const std::vector<std::uint64_t>& delayed_blocks(TableReader& reader, std::uint64_t heap, std::uint64_t thread) {
        constexpr std::uint64_t kMaxHeapBytes = 3200;
        constexpr std::size_t kMaxLength = 1 << 16;
        if (delayed_.size() >= Caches::kMaxThreads) delayed_.clear();
        const auto [entry, is_new] = delayed_.try_emplace(heap);
        std::vector<std::uint64_t>& blocks = entry->second;
        if (!is_new || !is_pointer(heap)) return blocks;
        std::uint64_t node = 0;
        Keys keys;
        reader.scan({heap, heap + kMaxHeapBytes}, [&](std::uint64_t place, std::uint64_t word) {
            if (word != thread) return true;
            node = reader.word(place - 8);
            if (format_.has_keys) keys = reader.get<Keys::value_type>(place + 24);
            return false;
        });
        for (; is_pointer(node) && blocks.size() < kMaxLength && delayed_count_++ < Caches::kMaxBlocks;
             node = next_block(reader, node, keys, heap).value_or(1))
            blocks.push_back(node);
        if (node != 0) blocks.clear();  // the owning thread took the list meanwhile
        std::ranges::sort(blocks);
        return blocks;
    }

    SegmentFormat format_;
    std::map<std::uint64_t, std::vector<std::uint64_t>> delayed_;  // by heap, for one walk
    std::size_t delayed_count_ = 0;
};

}  // namespace

void find_segment_heap(TableReader& reader, Heaps& heaps) {
    if (const auto format = find_format(reader))
        add_heap(heaps, std::make_unique<SegmentHeap>(*format), reader.memory());
}

}  // namespace heaptap::mimalloc
