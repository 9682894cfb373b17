// mallocng, musl's allocator from 1.2.1 (src/malloc/mallocng/meta.h). A group of up to 32 slots points at its record,
// and the records lie in a list of pages that each begin with one secret word.
#include "heap/allocators/musl/heap.h"

#include <algorithm>
#include <set>

#include "heap/allocators/musl/slots.h"
#include "heap/allocators/slabs/slab_walk.h"

namespace heaptap::musl {
namespace {

struct GroupRecord {
    std::uint64_t previous;
    std::uint64_t next;
    std::uint64_t group;
    std::uint32_t available;  // a bit for each slot
    std::uint32_t freed;
    std::uint64_t bits;

    [[nodiscard]] std::uint64_t slot_count() const { return (bits & 31) + 1; }
    [[nodiscard]] std::uint64_t size_class() const { return bits >> 6 & 63; }
    [[nodiscard]] std::uint64_t mapped_bytes() const { return bits >> 12 << 12; }  // 0 without a mapping of its own
};

struct RecordPage {
    std::uint64_t secret;
    std::uint64_t next;
    std::uint64_t count;
    std::array<GroupRecord, 101> records;
};

/// Lies just before each block, and also before each slot whose block begins at an offset.
struct SlotHeader {
    std::uint8_t has_long_offset;
    std::uint8_t index_and_kind;
    std::uint16_t offset;  // in units: back to the first slot or, in a slot's own header, forward to its block
};

constexpr std::uint8_t kHoldsGroup = 6;
constexpr std::uint8_t kBlockIsFurtherIn = 7;

bool is_record_page(TableReader& reader, std::uint64_t page, std::uint64_t secret) {
    return is_pointer(page, kPageBytes) && reader.word(page) == secret &&
           reader.word(page + offsetof(RecordPage, count)) == RecordPage{}.records.size();
}

class GroupHeap final : public SlabHeap {
  public:
    GroupHeap(std::uint64_t first_page, std::uint64_t secret) : first_page_(first_page), secret_(secret) {}

    [[nodiscard]] std::string_view name() const override { return "musl"; }
    [[nodiscard]] std::uint64_t identity() const override { return secret_; }
    /// mallocng has no trim and no settings, and unmaps a group as soon as the group is empty.
    [[nodiscard]] std::vector<std::string> advice(const HeapTotals& /*totals*/) const override { return {}; }

  protected:
    void list_slabs(TableReader& reader, SlabWalk& walk) override {
        constexpr std::size_t kMaxRecordPages = 1 << 18;
        std::set<std::uint64_t> seen;
        std::vector<std::uint64_t> groups;
        for (std::uint64_t place = first_page_; seen.size() < kMaxRecordPages && seen.insert(place).second;) {
            const auto page = is_record_page(reader, place, secret_) ? reader.get<RecordPage>(place) : std::nullopt;
            if (!page) break;
            walk.table({place, place + kPageBytes});
            for (const GroupRecord& record : page->records) {
                if (is_pointer(record.group, kUnitBytes)) groups.push_back(record.group);
            }
            place = page->next;
        }
        std::ranges::sort(groups);
        groups.erase(std::unique(groups.begin(), groups.end()), groups.end());
        constexpr std::uint64_t kMaxPrefetchBytes = 256 << 10;
        auto prefetched = groups.begin();
        for (auto group = groups.begin(); group != groups.end(); ++group) {
            // Every slot's header is read, so small groups in a row are best read together.
            if (group >= prefetched) {
                prefetched = group + 1;
                while (prefetched != groups.end() && *prefetched - prefetched[-1] <= 2 * kPageBytes &&
                       *prefetched - *group < kMaxPrefetchBytes)
                    ++prefetched;
                reader.prefetch({round_down(*group, kPageBytes) + kPageBytes, prefetched[-1] + kPageBytes});
            }
            walk.visit({*group, *group + kUnitBytes});
        }
    }

    ReadStatus read_slab(TableReader& reader, std::uint64_t group, Slab& slab) override {
        const std::uint64_t place = reader.word(group);
        if (!is_record_page(reader, round_down(place, kPageBytes), secret_)) return ReadStatus::Absent;
        const auto record = reader.get<GroupRecord>(place);
        if (!record || record->group != group) return ReadStatus::Absent;
        const std::uint64_t count = record->slot_count();
        const std::uint64_t mapped = record->mapped_bytes();
        const bool is_one_block = count == 1 && mapped != 0;
        if (mapped >> 46 != 0 || (!is_one_block && record->size_class() >= kClasses.size())) return ReadStatus::Torn;
        const std::uint64_t stride = is_one_block ? mapped - kUnitBytes : kClasses[record->size_class()] * kUnitBytes;
        slab.range = {group, group + (mapped != 0 ? mapped : kUnitBytes + count * stride)};
        slab.has_header = true;
        slab.may_be_nested = mapped == 0;
        slab.trailer_bytes = kHeaderBytes;
        if (!slab.cut(group + kUnitBytes, stride, count, Slot::Free)) return ReadStatus::Torn;
        slab.offsets.resize(count);
        for (std::uint64_t index = 0; index < count; index++) {
            if (((record->available | record->freed) >> index & 1) != 0) continue;
            const auto header = reader.get<SlotHeader>(slab.first + index * stride - kHeaderBytes);
            if (!header) return ReadStatus::Torn;
            const std::uint8_t kind = header->index_and_kind >> 5;
            slab.slots[index] = kind == kHoldsGroup ? Slot::Nested : Slot::Used;
            slab.offsets[index] = kind == kBlockIsFurtherIn ? header->offset * kUnitBytes : 0;
            if (slab.offsets[index] >= stride) return ReadStatus::Torn;
        }
        return ReadStatus::Sound;
    }

  private:
    std::uint64_t first_page_;
    std::uint64_t secret_;
};

}  // namespace

// In the context in .bss, the secret is 7 words before the head of the list, or 8 where the page size is not fixed.
Heaps find_heaps(MemoryReader& memory) {
    TableReader reader(memory);
    Heaps heaps;
    for (const StaticData& data : static_data(memory, 0)) {
        data.scan(reader, [&](std::uint64_t place, std::uint64_t page) {
            if (!is_pointer(page, kPageBytes)) return true;
            for (const std::uint64_t words_before : {7, 8}) {
                const std::uint64_t secret = reader.word(place - words_before * 8);
                if (secret >> 32 == 0 || !is_record_page(reader, page, secret)) continue;
                add_heap(heaps, std::make_unique<GroupHeap>(page, secret), memory);
                return false;
            }
            return true;
        });
    }
    return heaps;
}

}  // namespace heaptap::musl
