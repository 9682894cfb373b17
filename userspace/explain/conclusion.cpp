#include "explain/conclusion.h"

#include <fmt/format.h>

#include "callers/callers.h"
#include "explain/account_findings.h"
#include "explain/account_watch.h"
#include "explain/attribute.h"
#include "explain/stack_choice.h"
#include "explain/verdict.h"
#include "growth/series.h"
#include "system/cgroup/memory_limit.h"

namespace heaptap {
namespace {

/// Whether transparent huge pages explain the part's growth and page faults do not, as when khugepaged fills holes.
bool is_refilled_with_huge_pages(const Part& part, const Readings& readings) {
    if (part.measure != Measure::Mappings && part.measure != Measure::Allocator) return false;
    const double gain = change_of(part.finding.history);
    double faulted = 0;
    for (const SampleGroup& group : part.samples) faulted += group.bytes;
    return change_of(readings.total(Measure::HugePages)) > gain / 2 && faulted < gain / 4;
}

void note_causes(Attributed& attributed, const Readings& readings) {
    using Cause = FindingFacts::Cause;
    const Part& part = attributed.part;
    const Finding& finding = part.finding;
    FindingFacts& facts = attributed.part.finding.facts.value();
    if (attributed.is_filled_by_others) facts.cause = Cause::AnotherProcess;
    if (finding.growth_bytes_per_second.value_or(0) <= 0) return;
    if (part.measure == Measure::Copies) facts.cause = Cause::CopyOnWrite;
    if (is_refilled_with_huge_pages(part, readings)) facts.cause = Cause::HugePages;
    if (finding.ceiling_bytes) facts.filled_mapping_bytes = part.region_bytes;
    if (finding.blocks) facts.owning_heap = readings.collector;
}

void add_findings(const Snapshot& snapshot, CallerIndex& callers, Process& process, const Judgement& judgement) {
    const Readings& readings = *process.readings;
    const StackChooser chooser(snapshot, callers, readings);
    for (Attributed& each : attribute(readings, judgement)) {
        if (!each.part.finding.facts) each.part.finding.facts.emplace();
        chooser.choose(each.part);
        note_causes(each, readings);
        process.findings.push_back(std::move(each.part.finding));
    }
    process.watched_seconds = judgement.seconds;
    if (process.heap) {
        if (!process.cost) process.cost.emplace();
        process.cost->probes_ratio = process.heap->overhead_ratio;
    }
    if (readings.failure && !process.ended && judgement.has_enough_looks)
        process.notes.push_back(fmt::format("The findings are of an earlier look: {}.", *readings.failure));
}

Bytes room_under_limits(const Process& process) {
    Bytes room = UINT64_MAX;
    for (const auto* limit : {&process.memory_limit, &process.machine_memory}) {
        if (*limit) room = std::min(room, (*limit)->room());
    }
    return room;
}

/// Drops the ceilings if a memory limit would be hit first. All filling findings compete for the same room.
void drop_ceilings_above_limits(Snapshot& snapshot) {
    Bytes own = 0;
    std::map<std::optional<std::string>, Bytes> common;
    for (const Process& process : snapshot.processes) {
        for (const Finding& finding : process.findings) {
            const Bytes left = finding.ceiling_bytes.value_or(finding.bytes) - finding.bytes;
            if (is_common(finding.kind)) {
                common[finding.place] = std::max(common[finding.place], left);
            } else {
                own += left;
            }
        }
    }
    for (const auto& [place, left] : common) own += left;
    for (Process& process : snapshot.processes) {
        if (own <= room_under_limits(process)) continue;
        for (Finding& finding : process.findings) {
            if (finding.facts)
                finding.facts->ceiling_above_limit_bytes = std::exchange(finding.ceiling_bytes, std::nullopt);
        }
    }
}

}  // namespace

void read_limits(Snapshot& snapshot) {
    for (Process& process : snapshot.processes) {
        if (!process.readings || process.state != ProcessState::Running) continue;
        process.memory_limit = read_memory_limit(process.pid);
        process.machine_memory = read_machine_memory();
        process.readings->cgroups = cgroup_paths_of(process);
    }
}

bool is_recording(const Snapshot& snapshot) {
    return std::ranges::any_of(snapshot.processes, [](const Process& process) { return process.readings.has_value(); });
}

void conclude(Snapshot& snapshot, const std::vector<std::string>& skip_frames) {
    classify_kernel_sites(snapshot);
    judge_accounts(snapshot);
    if (!is_recording(snapshot)) return;
    CallerIndex callers(snapshot, skip_frames);
    std::map<Process*, Judgement> judgements;
    for (Process& process : snapshot.processes) {
        if (process.readings) add_findings(snapshot, callers, process, judgements[&process] = judge(*process.readings));
    }
    name_outside_findings(snapshot, callers);
    add_findings_of_accounts(snapshot, callers, [](const Process& process) {
        return process.readings ? process.readings->cgroups : std::vector<std::string>();
    });
    drop_ceilings_above_limits(snapshot);
    for (const auto& [process, judgement] : judgements) {
        decide(*process, judgement);
        process->readings.reset();
        std::ranges::stable_sort(process->findings, std::greater(), [](const Finding& finding) {
            return std::pair(finding.growth_bytes_per_second.value_or(0), finding.bytes);
        });
    }
}

}  // namespace heaptap
