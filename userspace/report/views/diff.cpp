#include "report/views/diff.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>
#include <tuple>

#include "callers/callers.h"
#include "callers/frame_names.h"
#include "report/views/holder_sites.h"

namespace heaptap {
namespace {

/// A rise that is worth a remark: more than a share of the old figure, and more than an amount.
struct NotableRise {
    DiffMetric metric;
    double share;
    std::int64_t amount;
};
constexpr std::array<NotableRise, 4> kNotableRises{{{DiffMetric::Peak, 0.01, 1 << 10},
                                                    {DiffMetric::Allocated, 0.1, 64 << 10},
                                                    {DiffMetric::Allocations, 0.1, 100},
                                                    {DiffMetric::MaxRss, 0.1, 1 << 20}}};

std::optional<std::uint64_t> compared_figure(const Process& process, DiffMetric metric) {
    if (metric == DiffMetric::MaxRss) return process.max_rss_bytes;
    if (metric == DiffMetric::Used) return process.census ? std::optional(process.census->used_bytes) : std::nullopt;
    if (!process.heap) return std::nullopt;
    if (metric == DiffMetric::Peak) return process.heap->peak_bytes;
    if (metric == DiffMetric::Allocated) return process.heap->allocated_bytes;
    return metric == DiffMetric::Live ? process.heap->live_bytes : process.heap->allocations;
}

std::uint64_t compared_figure(const Site& site, DiffMetric metric) {
    if (metric == DiffMetric::Peak) return site.bytes_at_peak.value_or(0);
    if (metric == DiffMetric::Allocated) return site.allocated_bytes;
    return metric == DiffMetric::Live ? site.live_bytes : site.allocations;
}

std::optional<double> compared_error(const Site& site, DiffMetric metric) {
    if (metric == DiffMetric::Live) return site.live_bytes_error;
    return metric == DiffMetric::Allocated ? site.allocated_bytes_error : std::nullopt;
}

/// The images of one program in one snapshot.
struct ProgramImages {
    std::vector<const Process*> measured;
    std::vector<const Process*> unmeasured;

    /// An ended image keeps the live bytes it ended with, which would count a restarted service twice.
    std::size_t drop_ended_if_any_runs() {
        const auto ended = [](const Process* process) { return process->state != ProcessState::Running; };
        if (std::ranges::all_of(measured, ended) && std::ranges::all_of(unmeasured, ended)) return 0;
        std::erase_if(unmeasured, ended);
        return std::erase_if(measured, ended);
    }

    /// Peaks come at different times, so their sum would grow with the number of runs.
    void keep_largest(DiffMetric metric) {
        if (measured.empty()) return;
        measured = {*std::ranges::max_element(measured, {},
                                              [=](const Process* each) { return compared_figure(*each, metric); })};
    }
};

/// What stays the same over a restart: name, unit and container.
using ProgramKey = std::tuple<std::string, std::string, std::string>;
using ComparedPrograms = std::map<ProgramKey, std::array<ProgramImages, 2>>;

ComparedPrograms group_by_program(const Diff& diff, const ProcessFilter& filter) {
    const auto key_of = [](const Process& process) {
        return ProgramKey(process.comm, process.unit, process.container);
    };
    std::array<std::set<ProgramKey>, 2> present;
    for (const std::size_t side : {0, 1}) {
        for (const Process& process : diff.sides.at(side).snapshot->processes) present.at(side).insert(key_of(process));
    }

    ComparedPrograms programs;
    for (const std::size_t side : {0, 1}) {
        for (const Process& process : diff.sides.at(side).snapshot->processes) {
            // Between fork and exec, a process only mirrors its parent.
            const bool mirrors = process.forked && process.state == ProcessState::Execed;
            const bool measured = compared_figure(process, diff.metric).has_value();
            if (!filter.admits(process) || (mirrors && (!measured || diff.metric == DiffMetric::MaxRss))) continue;
            // Each CI job has its own unit or container, so fall back on matching by name alone.
            const bool matched = present.at(1 - side).contains(key_of(process));
            ProgramImages& images = programs[matched ? key_of(process) : ProgramKey(process.comm, "", "")].at(side);
            (measured ? images.measured : images.unmeasured).push_back(&process);
        }
    }
    return programs;
}

/// A process whose unknown figure the comparison would wrongly count as zero, or null.
const Process* missing_figure(const std::array<ProgramImages, 2>& program, std::size_t side, DiffMetric metric) {
    const ProgramImages& images = program.at(side);
    for (const Process* process : images.unmeasured) {
        const bool was_tried = !is_traced(metric) || process->heap;
        if (was_tried || images.measured.size() < program.at(1 - side).measured.size()) return process;
    }
    return nullptr;
}

bool misses_blocks(const Census& census) {
    Bytes unread = 0;
    for (const CensusHeap& heap : census.heaps) unread += heap.unread_bytes;
    return unread > census.used_bytes / 100;
}

void take_program(Diff& diff, std::array<ProgramImages, 2>& program) {
    bool left_out = false;
    for (const std::size_t side : {0, 1}) {
        if (diff.metric == DiffMetric::Live)
            diff.sides.at(side).superseded += program.at(side).drop_ended_if_any_runs();
    }
    for (const std::size_t side : {0, 1}) {
        const Process* missing = missing_figure(program, side, diff.metric);
        if (missing != nullptr) diff.sides.at(side).left_out.push_back(missing);
        left_out |= missing != nullptr;
    }
    if (left_out) return;

    for (const std::size_t index : {0, 1}) {
        DiffSide& side = diff.sides.at(index);
        ProgramImages& images = program.at(index);
        side.untraced.insert(side.untraced.end(), images.unmeasured.begin(), images.unmeasured.end());
        for (const Process* process : images.measured) {
            if (diff.metric == DiffMetric::Used && misses_blocks(*process->census)) side.incomplete.push_back(process);
            if (!is_traced(diff.metric)) continue;
            side.caveats.sampled |= process->heap->caveats.sampled;
            side.caveats.windowed |= process->heap->caveats.windowed;
            if (process->heap->caveats.incomplete || !process->heap->blind_spots.empty())
                side.incomplete.push_back(process);
        }
        side.caveats.incomplete = !side.incomplete.empty();
        if (diff.metric == DiffMetric::Peak || diff.metric == DiffMetric::MaxRss) images.keep_largest(diff.metric);
        for (const Process* process : images.measured) {
            side.compared.push_back(process);
            (index == 0 ? diff.total.before : diff.total.after) += *compared_figure(*process, diff.metric);
        }
    }
}

Diff compare_totals(const Snapshot& before, const Snapshot& after, DiffMetric metric, const ProcessFilter& filter) {
    Diff diff{.metric = metric, .sides = {{{"old", &before}, {"new", &after}}}};
    for (auto& [key, program] : group_by_program(diff, filter)) take_program(diff, program);
    return diff;
}

std::uint64_t whole_rate(double bytes_per_second) { return std::llround(std::clamp(bytes_per_second, 0.0, 0x1p53)); }

Diff compare_rates(const Snapshot& before, const Snapshot& after, const std::optional<GrowthDiff>& growth) {
    Diff diff{.metric = DiffMetric::Growth, .sides = {{{"old", &before}, {"new", &after}}}};
    if (!growth) return diff;
    for (const std::size_t side : {0, 1}) diff.sides.at(side).compared = growth->sides.at(side).explanation.examined;
    diff.sides[0].left_out = growth->left_out;
    diff.total = {whole_rate(growth->sides[0].rate.value_or(0)), whole_rate(growth->sides[1].rate.value_or(0))};
    return diff;
}

/// A name that is stable across restarts, and does not depend on whether stacks were taken.
std::string lasting_name(const Finding& finding) {
    if (finding.held_by) return fmt::format("{}", fmt::join(*finding.held_by, " > "));
    const std::string what = finding.place.value_or(finding.type.value_or("memory"));
    return finding.kind == MemoryKind::Unreachable ? "lost " + what : what;
}

class RowMaker {
  public:
    explicit RowMaker(Diff& diff) : diff_(diff) {}

    void add_programs(const DiffSide& side, std::uint64_t FigureChange::*column) {
        for (const Process* process : side.compared) row(process->comm).change.*column += *process->max_rss_bytes;
    }

    void add_groups(const DiffSide& side, std::uint64_t FigureChange::*column) {
        for (const Process* process : side.compared) {
            for (const BlockGroup& group : process->census->groups) row(group.label).change.*column += group.bytes;
        }
    }

    void add_findings(const DiffSide& side, std::uint64_t FigureChange::*column, const Explanation& explanation) {
        for (const JointFinding& joint : explanation.findings) {
            if (whole_rate(joint.growth) == 0) continue;
            DiffRow& found = row(lasting_name(*joint.finding));
            found.change.*column += whole_rate(joint.growth);
            if (const Frame* caller = caller_frame(*side.snapshot, *joint.finding))
                found.place = fmt::format("{}  {}", qualified_name(frame_name(*caller)), frame_place(*caller));
        }
    }

    /// Names, for each group, the root under which it changed most.
    void place_groups() {
        std::map<std::pair<std::string_view, std::string_view>, std::int64_t> changes;  // by group and root
        for (const std::size_t index : {0, 1}) {
            for (const Process* process : diff_.sides.at(index).compared) {
                std::vector<std::string_view> roots;
                for (const HolderNode& node : process->census->holders) {
                    roots.push_back(node.parent ? roots.at(*node.parent) : std::string_view(node.name));
                    changes[{node.name, roots.back()}] += static_cast<std::int64_t>(node.bytes) * (index == 0 ? -1 : 1);
                }
            }
        }
        for (DiffRow& each : diff_.rows) {
            const int sign = each.change.rise() < 0 ? -1 : 1;
            std::int64_t most = std::abs(each.change.rise()) / 4;
            for (auto entry = changes.lower_bound({each.name, ""});
                 entry != changes.end() && entry->first.first == each.name; ++entry) {
                if (entry->second * sign <= most) continue;
                most = entry->second * sign;
                each.place = entry->first.second;
            }
        }
    }

    void add_callers(const DiffSide& side, std::uint64_t FigureChange::*column, CallerIndex& index) {
        const auto figure = [this](const Site* site) { return compared_figure(*site, diff_.metric); };
        for (const Process* process : side.compared) {
            for (const Caller& caller : index.callers(*process->heap)) {
                if (figure(&caller.sum) == 0) continue;
                DiffRow& found = row(caller.name);
                found.change.*column += figure(&caller.sum);
                if (const auto error = compared_error(caller.sum, diff_.metric)) {
                    for (FigureChange* change : {&found.change, &diff_.total})
                        change->error = std::hypot(change->error.value_or(0), *error);
                }
                const Site& site = **std::ranges::max_element(caller.sites, {}, figure);
                if (!site.stack.empty())
                    found.place = frame_place(side.snapshot->frame(site.stack[index.caller_position(site)]));
            }
        }
    }

  private:
    DiffRow& row(const std::string& name) {
        const std::uint32_t number = names_.add(name);
        if (number == diff_.rows.size()) diff_.rows.push_back({name});
        return diff_.rows[number];
    }

    Diff& diff_;
    StringTable names_;
};

/// Commands fail on purpose inside a build or a test suite, so only the outermost and the chosen ones count.
std::vector<const Process*> failed_processes(const Snapshot& snapshot, const ProcessFilter& filter) {
    std::set<std::optional<Pid>> pids;
    for (const Process& process : snapshot.processes) pids.insert(process.pid);
    const bool filtered = !filter.pids.empty() || !filter.comms.empty();
    std::vector<const Process*> failed;
    for (const Process& process : snapshot.processes) {
        const bool matters = !pids.contains(process.parent_pid) || (filtered && filter.admits(process));
        if (process.oom_killed || (matters && (process.exit_code > 0 || process.exit_signal > 0)))
            failed.push_back(&process);
    }
    return failed;
}

DiffMetric default_diff_metric(const Snapshot& before, const Snapshot& after, const std::optional<GrowthDiff>& growth) {
    if (growth && growth->both_watched() && !growth->is_one_watch) return DiffMetric::Growth;
    const auto only_rss = [](const Snapshot& snapshot) {
        return std::ranges::none_of(snapshot.processes,
                                    [](const Process& process) { return process.heap.has_value(); });
    };
    if (has_only_censuses(before) && has_only_censuses(after)) return DiffMetric::Used;
    return only_rss(before) && only_rss(after) ? DiffMetric::MaxRss : DiffMetric::Live;
}

}  // namespace

Diff diff_snapshots(const Snapshot& before, const Snapshot& after, const DiffOptions& options) {
    const std::optional<GrowthDiff> growth = diff_growth(before, after, options.filter);
    const DiffMetric metric = options.metric.value_or(default_diff_metric(before, after, growth));
    Diff diff = metric == DiffMetric::Growth ? compare_rates(before, after, growth)
                                             : compare_totals(before, after, metric, options.filter);
    diff.is_metric_given = options.metric.has_value();
    diff.growth = growth;

    RowMaker rows(diff);
    std::array callers{CallerIndex(before, options.skip_frames), CallerIndex(after, options.skip_frames)};
    for (const std::size_t index : {0, 1}) {
        callers.at(index).add_inferred_wrappers(callers.at(1 - index).inferred_wrappers());
        DiffSide& side = diff.sides.at(index);
        const auto column = index == 0 ? &FigureChange::before : &FigureChange::after;
        if (is_traced(diff.metric)) rows.add_callers(side, column, callers.at(index));
        if (diff.metric == DiffMetric::MaxRss) rows.add_programs(side, column);
        if (diff.metric == DiffMetric::Used) rows.add_groups(side, column);
        if (growth && diff.metric == DiffMetric::Growth && diff.has_total(0) && diff.has_total(1))
            rows.add_findings(side, column, growth->sides.at(index).explanation);
        side.failed = failed_processes(*side.snapshot, options.filter);
    }
    if (diff.metric == DiffMetric::Used) rows.place_groups();
    // For growth, keep unchanged rows: they show that a leak is still there.
    std::erase_if(diff.rows,
                  [metric](const DiffRow& row) { return row.change.rise() == 0 && metric != DiffMetric::Growth; });
    std::ranges::stable_sort(diff.rows, std::greater(), [](const DiffRow& row) { return row.change.rise(); });

    for (const NotableRise& notable : kNotableRises) {
        if (options.metric || metric == DiffMetric::Growth || notable.metric == metric) continue;
        const Diff other = compare_totals(before, after, notable.metric, options.filter);
        const auto rise = other.total.rise();
        if (other.comparable() && rise > notable.amount &&
            static_cast<double>(rise) > notable.share * static_cast<double>(other.total.before)) {
            diff.other_rises.push_back({notable.metric, other.total, {other.sides[0].caveats, other.sides[1].caveats}});
        }
    }
    return diff;
}

std::uint64_t DiffLimit::allowed_rise(const FigureChange& total) const {
    if (!percent) return amount;
    return static_cast<std::uint64_t>(std::min(static_cast<double>(total.before) * *percent / 100, 0x1p62));
}

}  // namespace heaptap
