#include "explain/stack_choice.h"

#include "callers/vote.h"
#include "growth/fit.h"
#include "growth/series.h"
#include "heap/looks/sampled_look.h"
#include "heap/runtimes/runtime.h"

namespace heaptap {
namespace {

using Groups = std::vector<const SampleGroup*>;

double sum_of(const Groups& groups, double SampleGroup::*figure) {
    double sum = 0;
    for (const SampleGroup* group : groups) sum += group->*figure;
    return sum;
}

Groups with_origin(const Groups& groups, SampleOrigin origin) {
    Groups chosen;
    std::ranges::copy_if(groups, std::back_inserter(chosen),
                         [&](const auto* group) { return group->origin == origin; });
    return chosen;
}

/// A first touch says nothing about who uses a reused heap page, or a library's page, now.
bool is_named_by_first_touch(const Part& part) {
    const Finding& finding = part.finding;
    if (part.measure == Measure::Runtime) {
        const RuntimePart* known = runtime_part_named(finding.place.value_or(""));
        return known != nullptr && known->has_fresh_pages;
    }
    return part.measure != Measure::Allocator && part.measure != Measure::Collected &&
           (finding.kind != MemoryKind::Files || finding.growth_bytes_per_second > 0);
}

/// The first code to touch a block need not own it. Large blocks may even reuse pages that other code freed.
double trust_in_first_touch(const Finding& finding) {
    if (!finding.blocks) return 1;
    return *finding.blocks > 1 && finding.bytes / *finding.blocks >= kLargeSizeClass ? 0 : 0.7;
}

/// Prefer allocation samples to faults, unless they cover only a tiny share of the faulted bytes.
Groups best_evidence(const Groups& groups, const Part& part) {
    constexpr double kMinShareOfFaults = 0.002;
    if (Groups starts = with_origin(groups, SampleOrigin::ThreadStart); !starts.empty()) return starts;
    Groups calls = with_origin(groups, SampleOrigin::Allocation);
    Groups faults = is_named_by_first_touch(part) ? with_origin(groups, SampleOrigin::Fault) : Groups();
    return sum_of(calls, &SampleGroup::bytes) > kMinShareOfFaults * sum_of(faults, &SampleGroup::bytes) ? calls
                                                                                                        : faults;
}

}  // namespace

StackChooser::StackChooser(const Snapshot& snapshot, CallerIndex& callers, const Readings& readings)
    : snapshot_(snapshot), callers_(callers) {
    for (const Part& part : readings.size_classes) {
        const std::optional<Fit> fit = fit_growth(part.finding.history);
        if (fit && part.size_class && (fit->rises() || fit->rate.low > 0)) growing_classes_.insert(*part.size_class);
    }
}

// For a growing part, ignore size classes that do not grow: their blocks are only being replaced. Keep large blocks:
// one is often a container's table, and the code that grows it also adds the entries, which may be invisible to probes.
std::vector<const SampleGroup*> StackChooser::eligible_samples(const Part& part) const {
    // Probes do not see a runtime's own blocks, and malloc samples of the same size are unrelated.
    if (part.size_class && part.finding.kind == MemoryKind::Runtime) return {};
    Groups all;
    for (const SampleGroup& group : part.samples) all.push_back(&group);
    if (part.finding.growth_bytes_per_second.value_or(0) <= 0 || !part.finding.blocks) return best_evidence(all, part);
    Groups grown = all;
    std::erase_if(grown, [&](const SampleGroup* group) {
        return group->size_class != kLargeSizeClass && !growing_classes_.empty() &&
               !growing_classes_.contains(group->size_class.value_or(0));
    });
    return best_evidence(grown, part);
}

void StackChooser::choose(Part& part) const {
    constexpr std::array kRoles{StackRole::Allocated, StackRole::FirstTouched, StackRole::Started};
    Finding& finding = part.finding;
    const Groups groups = eligible_samples(part);
    const double sampled = sum_of(groups, &SampleGroup::bytes);
    const bool grows = finding.growth_bytes_per_second > 0;
    if (groups.empty() || (!grows && sampled < static_cast<double>(finding.bytes) / 2)) return;

    const bool by_lasting = grows && sum_of(groups, &SampleGroup::lasting_bytes) > sampled / 20;
    const SampleOrigin origin = groups.front()->origin;
    std::vector<Vote> votes;
    for (const SampleGroup* group : groups)
        votes.push_back({&group->stack, by_lasting ? group->lasting_bytes : group->bytes, group->count});
    const std::optional<Election> election =
        elect(snapshot_, callers_, votes, origin == SampleOrigin::Allocation ? Role::Wrapper : Role::Toucher);
    if (!election) return;
    const double share = std::min(election->share, origin == SampleOrigin::Fault ? trust_in_first_touch(finding) : 1);
    const Confidence confidence = confidence_in(share, election->samples);
    // Faults vouch only for shared memory that is still mapped. Samples of kernel pages may name the rest.
    const bool is_weak = confidence == Confidence::Low || sampled < kMinShareOfGain * change_of(finding.history);
    if (part.measure == Measure::Shared && is_weak) return;
    finding.confidence = confidence;
    finding.stack = groups[election->winner]->stack;
    finding.thread = groups[election->winner]->thread;
    finding.stack_role = part.measure == Measure::Copies ? StackRole::Copied : kRoles.at(raw(origin));
    finding.common_frames = election->common_frames;
    finding.facts->samples = election->all_samples;
    finding.facts->share_of_stack = election->share;
}

}  // namespace heaptap
