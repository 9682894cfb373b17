#include "heap/looks/sampled_look.h"

#include <algorithm>

#include "heap/allocators/size_classes.h"
#include "heap/census/groups.h"

namespace heaptap {
namespace {

using State = census::Location::State;

/// Size classes are at most a quarter apart. A large block may have been resized in place since.
bool can_hold(const census::Location& found, const Witness& witness) {
    constexpr std::uint64_t kMaxHeaderBytes = 64;  // put before the block by a wrapper, or for alignment
    constexpr std::uint64_t kLargeBytes = 32 << 10;
    const std::uint64_t offset = witness.address - found.block_address;
    if (offset > kMaxHeaderBytes || offset + witness.size > found.block_bytes) return false;
    return witness.size == 0 || witness.size >= kLargeBytes ||
           found.block_bytes <= offset + witness.size + witness.size / 4 + 32;
}

}  // namespace

bool SampledLook::confirms(std::size_t witness) const {
    const census::Location& found = look.result.witnesses[witness];
    const bool in_block = found.state == State::BlockStart || found.state == State::InsideBlock;
    switch (witnesses[witness].origin) {
        case SampleOrigin::Allocation:
            return in_block && can_hold(found, witnesses[witness]);
        case SampleOrigin::Fault:
            return found.is_resident && found.state != State::Free;
        case SampleOrigin::ThreadStart:
            break;
    }
    return found.state != State::Unmapped;
}

bool SampledLook::refutes(std::size_t witness) const {
    const State state = look.result.witnesses[witness].state;
    return !confirms(witness) && state != State::Unreadable && state != State::OutsideHeap;
}

bool has_lasted(const Witness& witness, Instant start, Instant time) {
    return witness.born > start + (time - start) / 8 && witness.born < time - (time - start) / 4;
}

Bytes size_class_of(Bytes block_bytes) { return std::min(census::size_class_of(block_bytes), kLargeSizeClass); }

std::map<Bytes, SizeClassTotal> size_classes_of(const census::Result& result) {
    std::map<Bytes, SizeClassTotal> classes;
    for (const census::Group& group : result.groups) {
        if (group.amount.blocks == 0) continue;
        SizeClassTotal& total = classes[size_class_of(group.amount.bytes / group.amount.blocks)];
        total.amount += group.amount;
        total.untouched_bytes += group.untouched_bytes;
        if (result.heaps[group.heap].belongs_to_runtime) total.runtime_bytes += group.amount.bytes;
    }
    return classes;
}

}  // namespace heaptap
