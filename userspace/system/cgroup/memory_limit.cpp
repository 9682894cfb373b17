#include "system/cgroup/memory_limit.h"

#include "system/process/proc_files.h"

namespace heaptap {

std::optional<MemoryLimit> tightest_memory_limit(const std::vector<MemoryCgroup>& cgroups, Bytes machine_bytes) {
    std::optional<MemoryLimit> tightest;
    for (const MemoryCgroup& cgroup : cgroups) {
        for (const MemoryLimit& limit : cgroup.limits(machine_bytes)) {
            if (!tightest || limit.room() < tightest->room()) tightest = limit;
        }
    }
    return tightest;
}

std::optional<MemoryLimit> read_memory_limit(Pid pid) {
    return tightest_memory_limit(MemoryCgroup::holding(pid), machine_bytes());
}

MemoryLimit machine_memory_from(std::string_view meminfo) {
    // If /proc/meminfo is hidden, as by systemd's ProcSubset=pid, treat the machine as unlimited.
    const Bytes total = parse_kibibytes(meminfo, "MemTotal:").value_or(UINT64_MAX);
    const Bytes available = parse_kibibytes(meminfo, "MemAvailable:").value_or(total);
    return {.limit_bytes = total, .charged_bytes = total - std::min(total, available)};
}

MemoryLimit read_machine_memory() { return machine_memory_from(read_file_start("/proc/meminfo").value_or("")); }

}  // namespace heaptap
