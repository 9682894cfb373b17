#include "system/helper/own_usage.h"

#include <fmt/core.h>

#include <mutex>
#include <sstream>

#include "system/helper/helper_process.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

/// Its own CPU time, and that of the children that it has reaped.
Duration cpu_time_with_children(Pid pid) {
    const std::string stat = read_file_start(proc_path(pid, "stat")).value_or("");
    const std::uint64_t ticks = parse_stat_field(stat, 16).value_or(0) + parse_stat_field(stat, 17).value_or(0);
    return read_cpu_time(pid).value_or(Duration()) +
           from_seconds(static_cast<double>(ticks) / static_cast<double>(sysconf(_SC_CLK_TCK)));
}

std::vector<Pid> own_processes() {
    std::vector<Pid> pids{Pid{getpid()}};
    for (const Pid helper : list_helpers()) {
        pids.push_back(helper);
        std::istringstream children(
            read_file_start(proc_path(helper, fmt::format("task/{}/children", raw(helper)))).value_or(""));
        for (int child = 0; children >> child;) pids.push_back(Pid{child});
    }
    return pids;
}

}  // namespace

OwnUsage read_own_usage() {
    OwnUsage usage;
    for (const Pid pid : own_processes()) {
        const std::string status = read_file_start(proc_path(pid, "status")).value_or("");
        usage.cpu += cpu_time_with_children(pid);
        usage.resident_bytes += parse_kibibytes(status, "VmRSS:").value_or(0);
        usage.peak_bytes += parse_kibibytes(status, "VmHWM:").value_or(0);
    }
    // A helper that ends between two of those readings must not make the time go back.
    static std::mutex mutex;
    static OwnUsage most;
    const std::scoped_lock lock(mutex);
    return most = {std::max(most.cpu, usage.cpu), usage.resident_bytes, std::max(most.peak_bytes, usage.peak_bytes)};
}

}  // namespace heaptap
