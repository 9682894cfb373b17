#include <algorithm>

#include "heap/looks/messages.h"

namespace heaptap::looks {
namespace {

/// Small enough that the sum of thousands of figures stays within a snapshot's limits.
constexpr std::uint64_t kMaxFigure = std::uint64_t{1} << 48U;
constexpr std::size_t kMaxNameBytes = 20 << 10;
constexpr std::size_t kMaxListed = 2 * census::kMaxHolders;

bool are_figures(std::initializer_list<std::uint64_t> figures) { return std::max(figures) <= kMaxFigure; }

bool is_amount(const census::Amount& amount) { return are_figures({amount.blocks, amount.bytes}); }

/// Whether every name and list within `value` is within its bounds.
template <typename Value>
bool is_short(const Value& value) {
    if constexpr (std::is_same_v<Value, std::string>) {
        return value.size() <= kMaxNameBytes;
    } else if constexpr (std::is_same_v<Value, BlockName>) {
        return value.by <= BlockName::By::BeingTheRest && is_short(value.type) &&
               are_figures({value.most_bytes, value.above_bytes});
    } else if constexpr (wire::Record<Value>) {
        return std::apply([](const auto&... member) { return (is_short(member) && ...); },
                          tie_members(const_cast<Value&>(value)));
    } else if constexpr (wire::Optional<Value>) {
        return !value || is_short(*value);
    } else if constexpr (wire::Sequence<Value>) {
        return (value.size() <= kMaxListed ||
                std::is_same_v<Value, std::vector<census::Location>>)&&std::ranges::all_of(value, [](const auto& item) {
            return is_short(item);
        });
    }
    return true;
}

bool is_sound_root(const std::optional<census::Root>& root) {
    return !root || root->place <= census::Root::Place::UnreadableHeap;
}

bool is_sound_heap(const census::Heap& heap) {
    return is_amount(heap.used) &&
           are_figures({heap.cached_bytes, heap.pinned_bytes, heap.releasable_bytes, heap.unreadable_bytes});
}

bool is_sound_finding(const census::Finding& finding) {
    const auto is_peek = [](const std::string& peek) { return peek.size() <= census::kMaxPeekBytes; };
    return finding.kind <= MemoryKind::Kernel && is_sound_root(finding.root) &&
           finding.hidden <= Hidden::OutsideSample && finding.elements.contents <= Contents::Pointers &&
           finding.other_roots.size() <= census::kMaxOtherRoots &&
           are_figures({finding.bytes, finding.count, finding.elements.blocks, finding.ended_threads,
                        finding.retained_bytes, finding.bytes_error.value_or(0), finding.charge.bytes,
                        finding.charge.mapped_bytes, finding.charge.touched_bytes}) &&
           finding.peeks.size() <= census::kMaxPeeks && std::ranges::all_of(finding.peeks, is_peek);
}

bool is_tree(const std::vector<census::Holder>& holders) {
    for (std::size_t index = 0; index < holders.size(); index++) {
        const census::Holder& holder = holders[index];
        if (holder.parent >= index || !is_sound_root(holder.root) || !is_amount(holder.own) ||
            !is_amount(holder.total) || holder.of_main_class.blocks > holder.own.blocks ||
            holder.of_main_class.bytes > holder.own.bytes) {
            return false;
        }
    }
    return true;
}

bool is_sound_result(const census::Result& result, std::size_t witnesses) {
    const census::ResidentParts& parts = result.resident;
    const auto is_group = [&](const census::Group& group) {
        return group.heap < result.heaps.size() && is_amount(group.amount) && are_figures({group.pinned_bytes});
    };
    const auto is_witness = [](const census::Location& witness) {
        return witness.state <= census::Location::State::Unmapped && are_figures({witness.block_bytes});
    };
    return result.depth <= census::Depth::Graph &&
           std::ranges::none_of(result.findings,
                                [&](const census::Finding& each) { return each.holder >= result.holders.size(); }) &&
           result.witnesses.size() == witnesses &&
           are_figures({parts.in_use, parts.free, parts.unreadable_heap, parts.stacks, parts.runtime, parts.mappings,
                        parts.files, parts.shared}) &&
           is_amount(result.unreachable.value_or(census::Amount())) && is_amount(result.unsettled) &&
           std::ranges::all_of(result.heaps, is_sound_heap) && std::ranges::all_of(result.groups, is_group) &&
           std::ranges::all_of(result.findings, is_sound_finding) && is_tree(result.holders) &&
           std::ranges::all_of(result.witnesses, is_witness);
}

}  // namespace

bool is_sound(const Look& look, std::size_t witnesses) {
    constexpr std::int64_t kLatestMs = std::int64_t{1} << 42U;
    return is_short(look) && look.subject.started_ms >= 0 && look.subject.started_ms < kLatestMs &&
           are_figures({look.lock_use.clash_time, look.lock_use.long_time, look.lock_use.other_time}) &&
           is_sound_result(look.result, witnesses) &&
           (!look.walk || (look.walk->depth == census::Depth::Sizes && is_sound_result(*look.walk, witnesses)));
}

}  // namespace heaptap::looks
