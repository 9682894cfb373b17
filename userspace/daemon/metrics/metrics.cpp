#include "daemon/metrics/metrics.h"

#include <algorithm>

#include "daemon/metrics/kernel_metrics.h"
#include "system/helper/own_usage.h"

namespace heaptap {
namespace {

constexpr MetricName kProcesses{"heaptap_processes", "Running processes that are followed."};
constexpr MetricName kExits{"heaptap_exits_total", "Followed processes that have exited."};
constexpr MetricName kOomKills{"heaptap_oom_kills_total", "Followed processes that the OOM killer has ended."};
constexpr MetricName kExited{"heaptap_exited_max_resident_bytes",
                             "Highest max RSS of the programs that ended in the last five minutes."};
constexpr MetricName kOomVictims{"heaptap_oom_killed_max_resident_bytes",
                                 "Highest max RSS of the OOM killer's victims in the last five minutes."};
constexpr MetricName kLost{"heaptap_lost_events_total", "Events that no figure includes."};
constexpr MetricName kOwnCpu{"heaptap_own_cpu_seconds_total", "CPU time of the daemon and its helpers."};
constexpr MetricName kOwnResident{"heaptap_own_resident_bytes", "RSS of the daemon and its helpers."};

}  // namespace

Metrics::Metrics(const MetricLimits& limits, std::vector<std::string> skip_frames)
    : limits_(limits),
      heaps_(limits, std::move(skip_frames)),
      findings_(limits),
      exited_(limits.groups),
      oom_victims_(limits.groups) {}

void Metrics::record_ended(const Snapshot& snapshot, Instant time) {
    heaps_.record_ended(snapshot, time);
    findings_.record_ended(snapshot);
    for (const Process& process : snapshot.processes) {
        exits_ += process.state == ProcessState::Exited;
        oom_kills_ += process.oom_killed;
        // Between fork and exec, a process only mirrors its parent.
        if (!process.max_rss_bytes || (process.forked && process.state == ProcessState::Execed)) continue;
        const Group group = Group::of(process);
        exited_.note(group, time, *process.max_rss_bytes);
        if (process.oom_killed) oom_victims_.note(group, time, *process.max_rss_bytes);
    }
}

Exposition Metrics::record_running(const Snapshot& snapshot, Instant time) {
    heaps_.record_running(snapshot, time);

    Exposition out;
    heaps_.expose(time, out);
    findings_.expose(snapshot, out);
    expose_processes(snapshot, limits_, out);
    expose_kernel_sites(snapshot, limits_, out);
    exited_.expose(kExited, time, out);
    oom_victims_.expose(kOomVictims, time, out);
    out.add(kProcesses,
            static_cast<double>(std::ranges::count(snapshot.processes, ProcessState::Running, &Process::state)));
    out.add(kExits, static_cast<double>(exits_));
    out.add(kOomKills, static_cast<double>(oom_kills_));
    const OwnUsage own = read_own_usage();
    out.add(kOwnCpu, seconds(own.cpu));
    out.add(kOwnResident, static_cast<double>(own.resident_bytes));
    for (const LostEvents& lost : snapshot.lost_events) {
        out.add(kLost, static_cast<double>(lost.count), {{"reason", lost.reason}});
    }
    return out;
}

}  // namespace heaptap
