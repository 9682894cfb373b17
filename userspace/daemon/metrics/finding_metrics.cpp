#include "daemon/metrics/finding_metrics.h"

#include <algorithm>

#include "callers/callers.h"
#include "callers/frame_names.h"
#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

constexpr MetricName kMemoryByKind{"heaptap_memory_bytes", "Resident memory of the explained processes, by kind."};
constexpr MetricName kFindingBytes{"heaptap_finding_bytes", "What a finding amounts to."};
constexpr MetricName kFindingGrowth{"heaptap_finding_growth_bytes_per_second", "How fast a finding grows."};
constexpr MetricName kFindingCeiling{"heaptap_finding_ceiling_bytes", "The most that a filling finding can reach."};
constexpr MetricName kFindingInfo{"heaptap_finding_info", "The source line of a finding's function."};
constexpr MetricName kLookOverhead{"heaptap_look_overhead_ratio",
                                   "Share of time that reading memory adds, highest of the group."};
constexpr MetricName kCensusTime{"heaptap_census_timestamp_seconds", "When the findings were last brought up to date."};

constexpr std::size_t kMaxVictimsWithFindings = 32;

}  // namespace

void FindingMetrics::Figures::add(const Figures& more, bool is_same_memory) {
    const auto join = [&](auto left, auto right) { return is_same_memory ? std::max(left, right) : left + right; };
    if (place.empty()) place = more.place;
    const bool is_unbounded = (growth > 0 && !ceiling) || (more.growth > 0 && !more.ceiling);
    if (ceiling || more.ceiling) ceiling = join(ceiling.value_or(bytes), more.ceiling.value_or(more.bytes));
    if (is_unbounded) ceiling.reset();
    if (more.growth) growth = join(growth.value_or(0), *more.growth);
    bytes = join(bytes, more.bytes);
}

FindingMetrics::Tally FindingMetrics::tally_of(const Snapshot& snapshot, const Process& process) {
    Tally tally{.group = Group::of(process), .examined = *process.examined};
    for (const Finding& finding : process.findings) {
        const Frame* caller = caller_frame(snapshot, finding);
        const bool has_root = finding.held_by && !finding.held_by->empty();
        const Labels labels{finding.kind, caller != nullptr ? label_value(frame_name(*caller)) : "",
                            label_value(finding.type.value_or("")),
                            label_value(has_root ? finding.held_by->front() : finding.place.value_or(""))};
        const std::string place = caller != nullptr && caller->file ? label_value(frame_place(*caller)) : "";
        tally.findings[labels].add({finding.growth_bytes_per_second, finding.bytes, place, finding.ceiling_bytes},
                                   false);
    }
    for (const MemoryPart& part : process.resident_by_kind) tally.resident[part.kind] = part.bytes;
    return tally;
}

void FindingMetrics::record_ended(const Snapshot& snapshot) {
    for (const Process& process : snapshot.processes) {
        if (process.oom_killed && process.examined) victims_.push_front(tally_of(snapshot, process));
        if (victims_.size() > kMaxVictimsWithFindings) victims_.pop_back();
    }
}

void FindingMetrics::expose_tally(const Tally& tally, Exposition& out) const {
    std::vector<std::pair<Labels, Figures>> ranked(tally.findings.begin(), tally.findings.end());
    std::ranges::stable_sort(ranked, std::greater(), [](const auto& item) {
        return std::pair(item.second.growth.value_or(0), item.second.bytes);
    });
    const std::string other(kOther);
    std::map<Labels, Figures> series;
    for (std::size_t rank = 0; rank < ranked.size(); rank++) {
        const auto& [labels, figures] = ranked[rank];
        series[rank < limits_.findings ? labels : Labels{labels.kind, other, other, other}].add(figures, false);
    }
    for (const auto& [labels, figures] : series) {
        const Label kind{"kind", kind_name(labels.kind)};
        const Label function{"function", labels.function};
        const Label type{"type", labels.type};
        const Label holder{"holder", labels.holder};
        out.add(kFindingBytes, static_cast<double>(figures.bytes), tally.group, {kind, function, type, holder});
        if (figures.growth) out.add(kFindingGrowth, *figures.growth, tally.group, {kind, function, type, holder});
        if (figures.ceiling)
            out.add(kFindingCeiling, static_cast<double>(*figures.ceiling), tally.group,
                    {kind, function, type, holder});
        if (!figures.place.empty() && labels.function != kOther)
            out.add(kFindingInfo, 1, tally.group, {kind, function, type, holder, {"place", figures.place}});
    }
    for (const auto& [kind, bytes] : tally.resident)
        out.add(kMemoryByKind, static_cast<double>(bytes), tally.group, {{"kind", kind_name(kind)}});
    if (tally.looks_ratio) out.add(kLookOverhead, *tally.looks_ratio, tally.group);
    out.add(kCensusTime, std::chrono::duration<double>(tally.examined.time_since_epoch()).count(), tally.group);
}

void FindingMetrics::expose(const Snapshot& running, Exposition& out) const {
    std::map<Group, Tally> groups;
    const auto sum_for = [&](const Tally& tally) -> Tally* {
        const bool fits = groups.size() < limits_.groups || groups.contains(tally.group);
        if (!fits || running.time - tally.examined > limits_.finding_expiry) return nullptr;
        Tally& sum = groups.try_emplace(tally.group, Tally{.group = tally.group}).first->second;
        sum.examined = std::max(sum.examined, tally.examined);
        return &sum;
    };
    for (const Process& process : running.processes) {
        // An OOM victim stays in `running` until the tracer hands it over to `record_ended`.
        if (!process.examined || (process.state != ProcessState::Running && !process.oom_killed)) continue;
        const Tally tally = tally_of(running, process);
        Tally* sum = sum_for(tally);
        if (sum == nullptr) continue;
        for (const auto& [labels, figures] : tally.findings) sum->findings[labels].add(figures, is_common(labels.kind));
        if (process.oom_killed) continue;
        if (process.cost) sum->looks_ratio = std::max(sum->looks_ratio, process.cost->looks_ratio);
        for (const auto& [kind, bytes] : tally.resident) {
            Bytes& total = sum->resident[kind];
            total = is_common(kind) ? std::max(total, bytes) : total + bytes;
        }
    }
    // If the restarted service has the same finding, it takes precedence over the victim's.
    for (const Tally& victim : victims_) {
        if (Tally* sum = sum_for(victim)) sum->findings.insert(victim.findings.begin(), victim.findings.end());
    }
    for (const auto& [group, tally] : groups) expose_tally(tally, out);
}

}  // namespace heaptap
