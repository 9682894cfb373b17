#include "report/export/pprof.h"

#include <fmt/core.h>

#include <cmath>

#include "base/text.h"
#include "callers/callers.h"
#include "report/export/pprof_builder.h"
#include "report/views/finding_sites.h"
#include "report/views/growth.h"
#include "report/views/holder_sites.h"
#include "report/words/remarks.h"
#include "report/words/rss_change.h"
#include "report/words/warnings.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

PprofBuilder builder_for(const Snapshot& snapshot, Metric metric) {
    if (metric == Metric::Peak) return {snapshot, {{"peak_space", "bytes"}}, 0};
    if (metric == Metric::Growth) return {snapshot, {{"growth_per_second", "bytes"}}, 0};
    return {
        snapshot,
        {{"alloc_objects", "count"}, {"alloc_space", "bytes"}, {"inuse_objects", "count"}, {"inuse_space", "bytes"}},
        metric == Metric::Allocated ? 1U : 3U};
}

std::int64_t value(std::uint64_t figure) { return static_cast<std::int64_t>(figure); }

void add_warnings(PprofBuilder& profile, const Snapshot& snapshot) {
    for (const Warning& warning : warnings(ranked_processes(snapshot, Metric::Live))) {
        profile.add_comment(warning_line(warning));
    }
}

}  // namespace

std::string to_pprof(const Snapshot& snapshot, Metric metric) {
    PprofBuilder profile = builder_for(snapshot, metric);
    add_warnings(profile, snapshot);
    for (const Process& process : snapshot.processes) {
        if (!process.heap) continue;
        // Remarks are comments, not labels: if a sample's labels change, a collector counts its whole total again.
        std::vector<std::string> remarks = heap_remarks(*process.heap);
        for (const auto& more :
             {predating_text(process), rounding_text(*process.heap), program_file_remark(snapshot, process)}) {
            if (more) remarks.push_back(sentence(*more));
        }
        for (const std::string& remark : remarks) {
            profile.add_comment(fmt::format("{}: {}", process_title(process), remark));
        }
        profile.begin_process(process);
        for (const Site& site : process.heap->sites) {
            if (metric == Metric::Live || metric == Metric::Allocated) {
                profile.add_sample(site.stack, {value(site.allocations), value(site.allocated_bytes),
                                                value(site.live_blocks), value(site.live_bytes)});
            } else if (const auto figure = metric_value(site, metric)) {
                profile.add_sample(site.stack, {std::llround(*figure)});
            }
        }
    }
    return std::move(profile).finish();
}

std::string pages_to_pprof(const Snapshot& snapshot) {
    const bool resident = knows_resident_pages(snapshot);
    std::vector<PprofBuilder::SampleType> types{{"faulted_space", "bytes"}};
    if (resident) types.push_back({"resident_space", "bytes"});
    PprofBuilder profile(snapshot, types, types.size() - 1);
    add_warnings(profile, snapshot);
    profile.add_comment((resident ? kResidentPages : kTouchedPages).remark);
    for (const Process& process : snapshot.processes) {
        if (!process.pages) continue;
        profile.begin_process(process);
        for (const PageSite& site : process.pages->sites) {
            if (resident) {
                profile.add_sample(site.stack, {value(site.faulted_bytes), value(page_bytes(site))});
            } else {
                profile.add_sample(site.stack, {value(site.faulted_bytes)});
            }
        }
    }
    return std::move(profile).finish();
}

std::string holders_to_pprof(const Snapshot& snapshot) {
    HolderSites holders = holder_sites(snapshot);
    const Snapshot named{.time = snapshot.time, .frames = std::move(holders.frames)};
    PprofBuilder profile(named, {{"inuse_objects", "count"}, {"inuse_space", "bytes"}}, 1);
    profile.add_comment("A census: each stack is a path of pointers from a root, not of calls.");
    for (std::size_t index = 0; index < snapshot.processes.size(); index++) {
        const Process& process = snapshot.processes[index];
        if (!process.census) continue;
        for (const std::string& caveat : process.census->caveats) {
            profile.add_comment(fmt::format("{}: {}", process_title(process), printable(caveat)));
        }
        profile.begin_process(process);
        for (const Site& site : holders.sites[index]) {
            profile.add_sample(site.stack, {value(site.live_blocks), value(site.live_bytes)});
        }
    }
    return std::move(profile).finish();
}

std::string findings_to_pprof(const Snapshot& snapshot, Metric metric) {
    HolderSites findings = finding_sites(snapshot);
    const Snapshot named{.time = snapshot.time, .frames = std::move(findings.frames)};
    PprofBuilder profile(named, {{"inuse_space", "bytes"}, {"growth_per_second", "bytes"}},
                         metric == Metric::Growth ? 1 : 0);
    profile.add_comment("Findings: all of each is put down to the stack that most of its samples have.");
    for (std::size_t index = 0; index < snapshot.processes.size(); index++) {
        profile.begin_process(snapshot.processes[index]);
        for (const Site& site : findings.sites[index])
            profile.add_sample(site.stack,
                               {value(site.live_bytes), std::llround(site.growth_bytes_per_second.value_or(0))});
    }
    return std::move(profile).finish();
}

}  // namespace heaptap
