#include "explain/inquiry.h"

#include <fmt/format.h>

#include "base/units.h"

namespace heaptap {
namespace {

using Shape = Course::Shape;
using Origin = Witness::Origin;

constexpr double kKibi = 1 << 10;
constexpr double kMebi = 1 << 20;
constexpr double kMinSecondsForVerdict = 5;
constexpr double kMinGainOfStep = 2 * kMebi;
constexpr double kConvincingShare = 0.75;
constexpr std::uint64_t kMinBytesOfContainer = 16 << 10;

/// Less than this comes and goes in any process.
double min_gain(const Finding& finding) {
    if (finding.place == uses::kDescriptors) return 64 * kKibi;
    switch (finding.kind) {
        case MemoryKind::Held:
        case MemoryKind::Unreachable:
            return 32 * kKibi;
        case MemoryKind::Allocator:
            return 2 * kMebi;
        case MemoryKind::Files:
            return 8 * kMebi;
        default:
            return 256 * kKibi;
    }
}

bool is_open_step(const Course& course) { return course.shape == Shape::Step && course.gain >= kMinGainOfStep; }

std::string span_text(double length) { return format_duration(std::chrono::seconds(std::llround(length))); }

const Ballot* ballot_of(const std::map<Origin, Ballot>& ballots, Origin origin) {
    const auto found = ballots.find(origin);
    return found != ballots.end() && !found->second.empty() ? &found->second : nullptr;
}

/// A fault blames whoever touched the page first, who may have freed it since, so any solid other witness goes before.
std::optional<Origin> best_origin(const std::map<Origin, Ballot>& ballots, MemoryKind kind) {
    const Ballot* faults = ballot_of(ballots, Origin::Fault);
    const Origin own = kind == MemoryKind::ThreadStacks ? Origin::ThreadStart : Origin::Allocation;
    const Ballot* direct = ballot_of(ballots, own);
    constexpr double kMinShareOfFaults = 0.002;
    if (direct != nullptr && (faults == nullptr || own == Origin::ThreadStart ||
                              direct->total().weight > kMinShareOfFaults * faults->total().weight))
        return own;
    return faults != nullptr ? std::optional(Origin::Fault) : std::nullopt;
}

/// The newest blocks of a leak are often still pointed to from a stack, and would seem to grow there now and then.
census::Key curve_key(const census::Result& result, const census::Finding& found) {
    constexpr std::uint64_t kMaxStaleBlocks = 8;
    if (found.kind != census::Kind::Held || !found.root || found.root->place != census::Root::Place::Stack ||
        found.count > kMaxStaleBlocks)
        return found.key;
    const auto lost = std::ranges::find_if(result.findings, [&](const census::Finding& other) {
        return other.kind == census::Kind::Unreachable && other.type == found.type;
    });
    return lost != result.findings.end() ? lost->key : found.key;
}

}  // namespace

std::vector<Inquiry::Lead> Inquiry::leads_of(const Sighting& sighting, const Process& described) {
    const census::Result& result = sighting.look.result;
    std::vector<Lead> leads;
    std::map<census::Key, std::size_t> places;
    for (const census::Finding& found : result.findings) {
        const Finding& finding = described.findings[leads.size()];
        places[found.key] = leads.size();
        leads.push_back({.key = found.key,
                         .finding = finding,
                         .is_blocks = finding.blocks.has_value(),
                         .is_shared = found.retained_bytes < found.bytes / 2});
    }
    for (std::size_t index = 0; index < sighting.witnesses.size(); index++) {
        const std::optional<census::Key>& key = result.witnesses[index].finding;
        const Witness& witness = sighting.witnesses[index];
        if (!key || !places.contains(*key) || !sighting.confirms(index)) continue;
        Lead& lead = leads[places[*key]];
        lead.ballots[witness.origin].add(witness);
        if (witness.origin == Origin::Fault && result.witnesses[index].block_bytes >= kMinBytesOfContainer)
            lead.in_containers.add(witness);
    }
    return leads;
}

void Inquiry::add(const Sighting& sighting, std::optional<double> heap_growth) {
    const census::Result& result = sighting.look.result;
    const bool has_graph = result.depth == census::Depth::Graph;
    heap_growth_ = heap_growth;
    Process described = survey::describe(sighting.look);
    // Without the graph, `describe` adds a finding for each size class, which the look itself does not have.
    if (!has_graph)
        std::erase_if(described.findings, [](const Finding& finding) { return finding.blocks.has_value(); });
    std::map<census::Key, double> block_levels;
    std::map<census::Key, double> other_levels;
    const std::vector<Lead> earlier = has_graph ? std::exchange(block_leads_, {}) : std::vector<Lead>();
    other_leads_.clear();
    auto found = result.findings.begin();
    for (Lead& lead : leads_of(sighting, described)) {
        (lead.is_blocks ? block_levels : other_levels)[curve_key(result, *found++)] +=
            static_cast<double>(lead.finding.bytes);
        // A container that moves as it grows leaves its witnesses behind.
        const auto same = std::ranges::find(earlier, lead.key, &Lead::key);
        if (same != earlier.end() && lead.in_containers.empty()) lead.in_containers = same->in_containers;
        if (has_graph || !lead.is_blocks) (lead.is_blocks ? block_leads_ : other_leads_).push_back(std::move(lead));
    }
    // Some kinds are split up in a look at the graph only, so the two depths cannot share a curve.
    if (has_graph) {
        block_curves_.add(sighting.time, block_levels);
    } else {
        other_curves_.add(sighting.time, other_levels);
    }
    totals_.add(sighting.time, {{Total::Private, result.resident.total() - result.resident.files},
                                {Total::InUse, result.resident.in_use},
                                {Total::Runtime, result.resident.runtime}});
    rss_growth_ = sighting.rss_growth;
    described.findings.clear();
    described.examined = to_wall_time(sighting.time);
    if (!has_graph && block_curves_.size() > 0) {
        described.census = std::move(latest_->census);
        described.resident_by_kind = std::move(latest_->resident_by_kind);
    }
    latest_ = std::move(described);
}

// Short of a curve, two looks can tell as much if RSS, which is read far more often, agrees with them.
bool Inquiry::can_tell() const {
    if (totals_.seconds_covered() < kMinSecondsForVerdict) return false;
    if (other_curves_.size() >= kMinReadingsForCourse) return true;
    const auto grew_outside_rss = [&](const Lead& lead) {
        const bool is_outside = lead.finding.kind == MemoryKind::Shared || lead.finding.kind == MemoryKind::Kernel;
        return is_outside && other_curves_.change(lead.key) >= min_gain(lead.finding);
    };
    if (rss_growth_ == 0 && std::ranges::any_of(other_leads_, grew_outside_rss)) return false;
    return rss_growth_ && (*rss_growth_ > 0 || totals_.change(Total::InUse) < kMebi / 4);
}

double Inquiry::growth_of_heaps() const {
    const Course runtime = totals_.course_or_change(Total::Runtime, rss_growth_ > 0);
    return heap_growth_.value_or(0) + (runtime.grows() ? runtime.rate : 0);
}

void Inquiry::judge_blocks(std::vector<Lead>& leads) const {
    // A large heap allows too few looks at its graph for a curve. The tables then say whether it grows, and how fast.
    const bool has_curves = block_curves_.size() >= kMinReadingsForCourse;
    const double whole = growth_of_heaps();
    double rate = 0;
    for (Lead& lead : leads) {
        lead.course = block_curves_.course_or_change(lead.key, whole > 0);
        if (lead.course.gain < min_gain(lead.finding)) lead.course = {Shape::Flat};
        if (lead.course.grows()) rate += lead.course.rate;
    }
    // What one holder loses and another gains is no growth.
    const double net = has_curves ? rate - block_curves_.loss_rate() : std::min(rate, 1.1 * whole);
    const double share = net > rate / 5 || !has_curves ? net / std::max(rate, 1.0) : 0;
    const double whole_gain = totals_.change(Total::InUse) + totals_.change(Total::Runtime);
    for (Lead& lead : leads) {
        if (lead.course.grows()) lead.course.rate *= share;
        const bool has_only_moved = lead.course.grows() ? share == 0 : lead.course.gain > 4 * whole_gain;
        if (has_only_moved) lead.course = {Shape::Flat};
    }
}

// What several roots lead to goes to whichever is nearest at each look, so no root has a curve that tells its growth.
void Inquiry::judge_changing_holder(std::vector<Lead>& leads) const {
    const double whole = growth_of_heaps();
    double rate = whole;
    // A runtime's heap is not in `InUse`, and untouched blocks are in neither.
    const double range = std::max(totals_.range(Total::InUse), totals_.range(Total::Private));
    for (Lead& lead : leads) {
        const bool has_jumped = lead.course.rate > 1.5 * whole && block_curves_.range(lead.key) > 1.5 * range;
        if (lead.is_shared && whole > 0 && has_jumped) lead.course = {Shape::Flat};
        rate -= lead.course.grows() ? lead.course.rate : 0;
    }
    const double gain = rate * totals_.seconds_covered();
    if (rate < whole / 2 || gain < kMebi / 4 ||
        totals_.change(Total::InUse) + totals_.change(Total::Runtime) < gain / 2)
        return;
    const auto new_bytes = [&](const Lead& lead) {
        const Ballot* newer =
            ballot_of(lead.ballots, lead.finding.kind == MemoryKind::Runtime ? Origin::Fault : Origin::Allocation);
        const bool fits = !lead.course.grows() && static_cast<double>(lead.finding.bytes) > gain / 2 &&
                          block_curves_.range(lead.key) > static_cast<double>(lead.finding.bytes) * 0.9;
        return newer != nullptr && fits && lead.is_shared ? newer->total().weight : 0;
    };
    const auto grown = std::ranges::max_element(leads, {}, new_bytes);
    if (grown == leads.end() || new_bytes(*grown) == 0) return;
    grown->course = {Shape::Growing, gain, rate};
    grown->changes_holder = true;
}

// A vector that has reserved its room grows in RSS, while its block stays the same.
void Inquiry::judge_filling(std::vector<Lead>& leads) const {
    const Course in_use = totals_.course_or_change(Total::InUse, rss_growth_ > 0);
    double explained = 0;
    for (const Lead& lead : leads) explained += lead.course.grows() ? lead.course.rate : 0;
    if (!in_use.grows() || in_use.gain < kMebi / 2 || explained > in_use.rate / 2) return;
    const auto touched = [](const Lead& lead) {
        const Ballot* faults = ballot_of(lead.ballots, Origin::Fault);
        return faults != nullptr && !lead.course.grows() ? faults->total().weight : 0;
    };
    const auto filled = std::ranges::max_element(leads, {}, touched);
    if (filled == leads.end() || touched(*filled) < in_use.gain / 20) return;
    filled->course = {Shape::Growing, in_use.gain, in_use.rate - explained};
    filled->is_being_filled = true;
}

std::vector<Inquiry::Lead> Inquiry::judged_leads() const {
    std::vector<Lead> leads = block_leads_;
    judge_blocks(leads);
    judge_changing_holder(leads);
    judge_filling(leads);
    for (Lead lead : other_leads_) {
        lead.course = other_curves_.course_or_change(lead.key, rss_growth_ > 0);
        // An allocator that is given back what the program no longer needs has not made the process any larger.
        const bool has_only_moved =
            lead.finding.kind == MemoryKind::Allocator && totals_.change(Total::Private) < lead.course.gain / 2;
        if (lead.course.gain < min_gain(lead.finding) || has_only_moved) lead.course = {Shape::Flat};
        leads.push_back(std::move(lead));
    }
    const auto rank = [](const Lead& lead) {
        return std::pair(lead.course.grows() || is_open_step(lead.course) ? lead.course.rate : 0, lead.finding.bytes);
    };
    std::ranges::stable_sort(leads, std::greater(), rank);
    return leads;
}

std::string Inquiry::give_stack(Finding& finding, const Lead& lead, Origin origin, const StackOf& stack_of,
                                const StackTable* stacks) {
    // A small object often takes the place of a temporary, which gets the fault. A container's pages have no such
    // past.
    const bool of_objects = origin == Origin::Fault && finding.kind == MemoryKind::Runtime && lead.is_blocks;
    const bool by_container = of_objects && !lead.in_containers.empty();
    const Ballot& ballot = by_container ? lead.in_containers : lead.ballots.at(origin);
    const auto [site, votes] = ballot.winner(stacks);
    const std::size_t count = votes.witnesses;
    const double share = votes.weight / ballot.total().weight;
    constexpr std::array kDeeds{"allocated", "first touched", "started"};
    finding.stack = stack_of(site);
    if (stacks != nullptr) finding.thread = stacks->stack(site).thread_name();
    finding.stack_role = kDeeds.at(raw(origin));
    const bool is_indirect = origin == Origin::Fault && lead.is_blocks && !lead.is_being_filled;
    const bool is_weak = count < 3 || share < 0.4 || (of_objects && !by_container);
    finding.confidence = is_weak ? "low" : is_indirect || share < kConvincingShare ? "medium" : "high";
    // A runtime's frames are not one for one with those that get named.
    if (stacks != nullptr && share < kConvincingShare && std::ranges::none_of(stacks->stack(site).frames, in_runtime))
        finding.common_frames = ballot.common_frames(*stacks, site, kConvincingShare);
    return fmt::format(
        "This stack {} {} of the {} samples in {}, {:.0f}% by weight. The rest is inferred to come the same way.",
        *finding.stack_role, format_count(count), format_count(ballot.total().witnesses),
        by_container ? "its container" : "it", 100 * share);
}

Finding Inquiry::conclude(const Lead& lead, const StackOf& stack_of, const StackTable* stacks) const {
    Finding finding = lead.finding;
    std::vector<std::string> evidence;
    const Course& course = lead.course;
    const std::string gain = format_bytes(course.gain);
    const bool rises = course.grows() || is_open_step(course);
    if (can_tell()) finding.growth_bytes_per_second = rises ? course.rate : 0;
    if (lead.is_being_filled) evidence.emplace_back("Its blocks were set aside earlier, and are being filled.");
    if (lead.changes_holder)
        evidence.emplace_back("Its nearest root changes, so the rate is what the heap gained beyond other findings.");
    if (is_open_step(course)) evidence.push_back(fmt::format("It gained {} in one step.", gain));
    if (course.shape == Shape::Levelled) evidence.push_back(fmt::format("It gained {}, and then stopped.", gain));

    // Whoever touches a free page first, or a library's, has not caused it.
    const bool has_cause = finding.kind != MemoryKind::Allocator && (rises || finding.kind != MemoryKind::Files);
    const auto origin = has_cause ? best_origin(lead.ballots, finding.kind) : std::nullopt;
    if (origin && stack_of) evidence.push_back(give_stack(finding, lead, *origin, stack_of, stacks));
    finding.evidence.insert(finding.evidence.begin(), evidence.begin(), evidence.end());
    return finding;
}

void Inquiry::give_verdict(Process& process, const std::vector<Lead>& leads) const {
    const auto decide = [&](GrowthVerdict verdict, std::string reason) {
        process.verdict = verdict;
        process.verdict_reason = std::move(reason);
    };
    const double watched = totals_.seconds_covered();
    if (!can_tell()) {
        return decide(
            GrowthVerdict::Undecided,
            failure_ ? fmt::format("Its memory could not be read: {}.", *failure_)
                     : fmt::format(
                           "It is too early to tell: that takes {} looks over {} or more, and there were {} over {}.",
                           kMinReadingsForCourse, span_text(kMinSecondsForVerdict), other_curves_.size(),
                           span_text(watched)));
    }
    double explained = 0;
    for (const Lead& lead : leads) explained += lead.course.grows() || is_open_step(lead.course) ? lead.course.rate : 0;
    const Course whole = totals_.course_or_change(Total::Private, rss_growth_ > 0);
    const double measured = std::max(whole.grows() && whole.gain >= kMebi ? whole.rate : 0,
                                     heap_growth_.value_or(0) * watched >= kMebi / 4 ? *heap_growth_ : 0);
    if (explained < measured / 2) {
        return decide(
            GrowthVerdict::Undecided,
            fmt::format("It grows by {}/s, of which the findings explain only {}/s. Watching for longer may tell more.",
                        format_bytes(measured), format_bytes(explained)));
    }
    if (std::ranges::any_of(leads, [](const Lead& lead) { return lead.course.grows(); }))
        return decide(GrowthVerdict::Growing,
                      fmt::format("It gained {}/s over {}.", format_bytes(explained), span_text(watched)));
    if (explained > 0) {
        return decide(
            GrowthVerdict::Undecided,
            fmt::format(
                "It grew by {} in one step. A second step would show that it keeps growing, so watch for longer.",
                format_bytes(explained * watched)));
    }
    decide(GrowthVerdict::Steady,
           fmt::format(
               "Nothing kept growing over {}. A leak that is rarer than that, or slower than {}/s, would not show.",
               span_text(watched), format_bytes(min_gain({.kind = MemoryKind::Held}) / watched)));
}

void Inquiry::describe(Process& process, const StackOf& stack_of, const StackTable* stacks) const {
    const std::vector<Lead> leads = judged_leads();
    give_verdict(process, leads);
    process.watched_seconds = totals_.seconds_covered();
    if (!latest_) return;
    for (const Lead& lead : leads) process.findings.push_back(conclude(lead, stack_of, stacks));
    process.examined = latest_->examined;
    process.census = latest_->census;
    process.resident_by_kind = latest_->resident_by_kind;
    process.notes.insert(process.notes.end(), latest_->notes.begin(), latest_->notes.end());
    if (failure_ && !process.ended)
        process.notes.push_back(fmt::format("The findings are of an earlier look: {}.", *failure_));
}

std::optional<Process> Inquiry::subject() const {
    std::optional<Process> described = latest_;
    if (described) described->notes.clear();
    return described;
}

}  // namespace heaptap
