#include "explain/sighting.h"

#include <algorithm>

namespace heaptap {
namespace {

using State = census::Witness::State;

/// Size classes are at most a quarter apart. A large block may have been resized in place since.
bool can_hold(const census::Witness& found, const Witness& witness) {
    constexpr std::uint64_t kMaxHeaderBytes = 64;  // that a wrapper or an alignment puts before the block
    constexpr std::uint64_t kLargeBytes = 32 << 10;
    const std::uint64_t offset = witness.address - found.block_address;
    if (offset > kMaxHeaderBytes || offset + witness.size > found.block_bytes) return false;
    return witness.size == 0 || witness.size >= kLargeBytes ||
           found.block_bytes <= offset + witness.size + witness.size / 4 + 32;
}

}  // namespace

bool Sighting::confirms(std::size_t witness) const {
    const census::Witness& found = look.result.witnesses[witness];
    const bool in_block = found.state == State::BlockStart || found.state == State::InsideBlock;
    switch (witnesses[witness].origin) {
        case Witness::Origin::Allocation:
            return in_block && can_hold(found, witnesses[witness]);
        case Witness::Origin::Fault:
            return found.is_resident && found.state != State::Free;
        case Witness::Origin::ThreadStart:
            break;
    }
    return found.state != State::Unmapped;
}

bool Sighting::refutes(std::size_t witness) const {
    const State state = look.result.witnesses[witness].state;
    return !confirms(witness) && state != State::Unreadable && state != State::OutsideHeap;
}

void Ballot::add(const Witness& witness) {
    for (Votes* votes : {&sites_[witness.site], &total_}) {
        votes->weight += witness.weight;
        votes->witnesses++;
    }
}

std::pair<SiteId, Ballot::Votes> Ballot::winner(const StackTable* stacks) const {
    std::map<std::vector<RawFrame>, std::pair<SiteId, Votes>> parties;
    for (const auto& [site, votes] : sites_) {
        std::vector<RawFrame> script;
        if (stacks != nullptr) std::ranges::copy_if(stacks->stack(site).frames, std::back_inserter(script), in_runtime);
        // The instructions of one Python function count as one.
        for (RawFrame& frame : script) frame >>= generated_kind_of(frame) == CODE_PYTHON ? PYTHON_CODE_SHIFT : 0;
        if (script.empty()) script.push_back(raw(site));
        auto& [leader, sum] = parties.try_emplace(std::move(script), site, Votes()).first->second;
        if (votes.weight > sites_.at(leader).weight) leader = site;
        sum = {sum.weight + votes.weight, sum.witnesses + votes.witnesses};
    }
    return std::ranges::max_element(parties, {}, [](const auto& party) { return party.second.second.weight; })->second;
}

std::size_t Ballot::common_frames(const StackTable& stacks, SiteId site, double share) const {
    const std::vector<RawFrame>& own = stacks.stack(site).frames;
    std::map<std::size_t, double, std::greater<>> weight_by_depth;
    for (const auto& [other, votes] : sites_) {
        const std::vector<RawFrame>& frames = stacks.stack(other).frames;
        const auto parting = std::mismatch(own.rbegin(), own.rend(), frames.rbegin(), frames.rend()).first;
        weight_by_depth[parting - own.rbegin()] += votes.weight;
    }
    double weight = 0;
    for (const auto& [depth, added] : weight_by_depth) {
        weight += added;
        if (weight >= share * total_.weight) return depth;
    }
    return 0;
}

}  // namespace heaptap
