#include "explain/untraced_processes.h"

#include "system/process/proc_files.h"
#include "system/service/labels.h"

namespace heaptap {

void UntracedProcesses::describe(Snapshot& snapshot, bool with_pss) {
    for (std::size_t index = snapshot.processes.size(); index < pids_.size(); index++)
        snapshot.processes.push_back({.pid = pids_[index]});
    update();
    for (Process& process : snapshot.processes) {
        if (process.comm.empty()) {
            const std::string comm = read_file_start(proc_path(process.pid, "comm")).value_or("");
            process.comm = comm.substr(0, comm.rfind('\n'));
        }
        process.untraced_reason = why_no_stacks_;
        const auto status = read_status(process.pid);
        process.oom_killed = oom_victims_.contains(process.pid);
        if (!status || process.oom_killed || (status->zombie && status->threads <= 1)) {
            process.state = ProcessState::Exited;
            continue;
        }
        const Labels labels = labels_of(read_cgroups(process.pid));
        process.unit = labels.unit;
        process.container = labels.container;
        if (with_pss && pids_.size() > 1 && process.rss_bytes <= kMaxRssForPss)
            process.pss_bytes = read_pss(process.pid);
    }
}

}  // namespace heaptap
