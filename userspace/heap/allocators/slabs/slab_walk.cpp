#include "heap/allocators/slabs/slab_walk.h"

#include <algorithm>

namespace heaptap {
namespace {

constexpr std::size_t kMaxHeldRuns = 1 << 14;
constexpr std::string_view kRecordsTorn = "its records kept changing, or are damaged";
constexpr std::string_view kRecordsAway = "its records are not resident";

}  // namespace

void SlabWalk::run() {
    caches_ = heap_->sorted_caches(*reader_);
    for (const AddressRange& range : caches_.tables) table(range);
    heap_->list_slabs(*reader_, *this);
    flush();
}

void SlabWalk::flush() {
    if (region_.start < region_.end) visitor_->region(region_, arena_);
    visitor_->used(used_);
    for (const FreeRun& run : free_) visitor_->free(run.range, run.kind, run.size_class);
    for (const auto& [range, reason] : unreadable_) visitor_->unreadable(range, reason);
    used_.clear();
    free_.clear();
    unreadable_.clear();
    region_.start = region_.end;
}

void SlabWalk::start_over() {
    flush();
    region_ = {};
}

void SlabWalk::extend_region(AddressRange range, ArenaId arena) {
    if (range.start != region_.end || arena != arena_ ||
        used_.size() + free_.size() + unreadable_.size() > kMaxHeldRuns) {
        flush();
        region_.start = range.start;
        arena_ = arena;
    }
    region_.end = range.end;
}

void SlabWalk::add_unreadable(AddressRange range, ArenaId arena, std::string_view reason) {
    range.start = std::max(range.start, position());
    if (range.start >= range.end) return;
    extend_region(range, arena);
    if (!unreadable_.empty() && unreadable_.back().first.end == range.start && unreadable_.back().second == reason) {
        unreadable_.back().first.end = range.end;
    } else {
        unreadable_.emplace_back(range, reason);
    }
}

void SlabWalk::add_free(AddressRange range, FreeKind kind, std::uint64_t size_class) {
    if (range.start < range.end) free_.push_back({range, kind, size_class});
}

void SlabWalk::free_pages(AddressRange range, FreeKind kind, ArenaId arena) {
    range.start = std::max(range.start, position());
    if (range.start >= range.end) return;
    extend_region(range, arena);
    add_free(range, kind, 0);
}

void SlabWalk::lost(AddressRange range) {
    const std::vector<Mapping>& mappings = reader_->memory().mappings();
    for (auto each = std::ranges::upper_bound(mappings, range.start, {}, &Mapping::end);
         each != mappings.end() && each->start < range.end; ++each) {
        if (!each->writable || !each->is_anonymous()) continue;
        add_unreadable({std::max(range.start, each->start), std::min(range.end, each->end)}, arena_, kRecordsAway);
    }
}

void SlabWalk::add_run(std::size_t index, std::size_t count) {
    const std::uint64_t start = slab_.first + index * slab_.stride;
    const AddressRange range{start, start + count * slab_.stride};
    switch (slab_.slots[index]) {
        case Slot::Used: {
            const std::uint64_t offset = slab_.offsets.empty() ? 0 : slab_.offsets[index];
            used_.push_back({.address = start + offset,
                             .usable_bytes = slab_.stride - slab_.trailer_bytes - offset,
                             .stride = slab_.stride,
                             .count = static_cast<std::uint32_t>(count)});
            break;
        }
        case Slot::Free:
            add_free(range, slab_.free_kind, slab_.stride);
            break;
        case Slot::Cached:
            add_free(range, FreeKind::Cached, slab_.stride);
            break;
        case Slot::Table:
            table(range);
            break;
        case Slot::Nested:
            break;
    }
}

void SlabWalk::add_slab() {
    const AddressRange before{slab_.range.start, slab_.first};
    if (!slab_.has_header) {
        add_free(before, slab_.free_kind, slab_.stride);
    } else if (before.start < before.end) {
        table(before);
    }
    const std::vector<Slot>& slots = slab_.slots;
    const std::vector<std::uint32_t>& offsets = slab_.offsets;
    for (std::size_t start = 0, end = 0; start < slots.size(); start = end) {
        while (end < slots.size() && slots[end] == slots[start] && (offsets.empty() || offsets[end] == offsets[start]))
            end++;
        add_run(start, end - start);
    }
    add_free({slab_.first + slots.size() * slab_.stride, slab_.range.end}, slab_.free_kind, slab_.stride);
}

void SlabWalk::visit(AddressRange place) {
    const std::uint64_t blind_reads = reader_->blind_reads();
    const ReadStatus reading = heap_->read_settled(*reader_, place.start, caches_, slab_);
    const bool has_range = slab_.range.contains(place.start);
    if (reading == ReadStatus::Absent) return;
    if (reading != ReadStatus::Sound || !has_range) {
        add_unreadable(has_range ? slab_.range : place, has_range ? slab_.arena : arena_,
                       reader_->blind_reads() != blind_reads && !reader_->exhausted() ? kRecordsAway : kRecordsTorn);
    } else if (slab_.stride == 0) {
        free_pages(slab_.range, slab_.free_kind, slab_.arena);
    } else if (slab_.range.start >= position()) {
        extend_region(slab_.range, slab_.arena);
        add_slab();
    } else if (slab_.may_be_nested && slab_.range.start >= region_.start && slab_.range.end <= region_.end) {
        add_slab();
    } else {
        add_unreadable(slab_.range, slab_.arena, kRecordsTorn);  // made of pages that the walk had already passed
    }
}

}  // namespace heaptap
