#include "callers/vote.h"

#include <map>

#include "callers/frame_names.h"

namespace heaptap {
namespace {

constexpr double kConvincingShare = 0.75;

struct Voter {
    std::size_t index = 0;
    std::size_t position = 0;  // of the frame that decides its pool
};
using Party = std::vector<Voter>;

double weight_of(const Party& party, const std::vector<Vote>& votes) {
    double weight = 0;
    for (const Voter& voter : party) weight += votes[voter.index].weight;
    return weight;
}

template <typename KeyOf>
Party heaviest_party(const Party& voters, const std::vector<Vote>& votes, KeyOf key_of) {
    std::map<decltype(key_of(voters[0])), Party> parties;
    for (const Voter& voter : voters) parties[key_of(voter)].push_back(voter);
    return std::ranges::max_element(parties, {}, [&](const auto& party) { return weight_of(party.second, votes); })
        ->second;
}

/// Follows the heaviest branch from the deciding frame outwards, so that one heavy but atypical stack cannot win.
std::size_t most_typical(Party party, const std::vector<Vote>& votes) {
    constexpr std::size_t kFramesCompared = 16;
    for (std::size_t step = 0; step < kFramesCompared && party.size() > 1; step++) {
        party = heaviest_party(party, votes, [&](const Voter& voter) {
            const Stack& stack = *votes[voter.index].stack;
            return voter.position + step < stack.size() ? std::optional(stack[voter.position + step]) : std::nullopt;
        });
    }
    return std::ranges::max(party, {}, [&](const Voter& voter) { return votes[voter.index].weight; }).index;
}

std::optional<std::uint32_t> common_frames(const Snapshot& snapshot, const std::vector<Vote>& votes, const Stack& own,
                                           double total) {
    // Script frames do not map one to one onto native calls.
    if (std::ranges::any_of(own, [&](FrameId id) { return is_script(snapshot.frame(id)); })) return std::nullopt;
    std::map<std::ptrdiff_t, double, std::greater<>> weight_by_depth;
    for (const Vote& vote : votes) {
        const auto parting = std::mismatch(own.rbegin(), own.rend(), vote.stack->rbegin(), vote.stack->rend()).first;
        weight_by_depth[parting - own.rbegin()] += vote.weight;
    }
    double weight = 0;
    for (const auto& [depth, added] : weight_by_depth) {
        weight += added;
        if (weight < kConvincingShare * total) continue;
        if (depth == std::ssize(own)) break;
        return std::count_if(own.rbegin(), own.rbegin() + depth,
                             [&](FrameId id) { return !snapshot.frame(id).inlined; });
    }
    return std::nullopt;
}

}  // namespace

std::optional<Election> elect(const Snapshot& snapshot, CallerIndex& callers, const std::vector<Vote>& votes,
                              Role skipped) {
    Election election;
    Party voters;
    for (std::size_t index = 0; index < votes.size(); index++) {
        const Stack& stack = *votes[index].stack;
        if (votes[index].weight <= 0 || stack.empty()) continue;
        const std::size_t caller = callers.cause_position(stack, skipped);
        voters.push_back({index, own_position(snapshot, stack, caller).value_or(caller)});
        election.all_samples += votes[index].samples;
    }
    if (voters.empty()) return std::nullopt;
    const Party party = heaviest_party(voters, votes, [&](const Voter& voter) {
        return frame_name(snapshot.frame((*votes[voter.index].stack)[voter.position]));
    });
    const double total = weight_of(voters, votes);
    election.winner = most_typical(party, votes);
    election.weight = weight_of(party, votes);
    election.share = election.weight / total;
    for (const Voter& voter : party) election.samples += votes[voter.index].samples;
    if (election.share < kConvincingShare)
        election.common_frames = common_frames(snapshot, votes, *votes[election.winner].stack, total);
    return election;
}

Confidence confidence_in(double share, std::uint64_t samples) {
    constexpr std::uint64_t kMinSamples = 3;
    if (samples < kMinSamples || share < 0.5) return Confidence::Low;
    return share < kConvincingShare ? Confidence::Medium : Confidence::High;
}

}  // namespace heaptap
