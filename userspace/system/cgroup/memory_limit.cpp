#include "system/cgroup/memory_limit.h"

#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <array>
#include <filesystem>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

using heaptap::read_number;

struct LimitFiles {
    const char* limit;
    const char* charge;
    std::optional<bool> throttles;
};
struct MemoryFiles {
    const char* mount;
    std::array<LimitFiles, 2> limits;
    std::string_view stat_prefix;  // of the lines that include the cgroups below
};
constexpr MemoryFiles kUnifiedFiles{
    "/sys/fs/cgroup", {{{"/memory.max", "/memory.current"}, {"/memory.high", "/memory.current", true}}}, ""};
constexpr MemoryFiles kLegacyFiles{"/sys/fs/cgroup/memory",
                                   {{{"/memory.limit_in_bytes", "/memory.usage_in_bytes"},
                                     {"/memory.memsw.limit_in_bytes", "/memory.memsw.usage_in_bytes"}}},
                                   "total_"};

void keep_tighter(std::optional<MemoryLimit>& tightest, const std::optional<MemoryLimit>& found) {
    if (found && (!tightest || found->room() < tightest->room())) tightest = found;
}

std::optional<MemoryLimit> limit_of(const std::string& folder, const std::string& cgroup, const MemoryFiles& files,
                                    Bytes machine_bytes) {
    std::optional<MemoryLimit> tightest;
    for (const LimitFiles& each : files.limits) {
        const auto limit = read_number(folder + each.limit);
        const auto charge = limit && *limit < machine_bytes ? read_number(folder + each.charge) : std::nullopt;
        if (charge) keep_tighter(tightest, MemoryLimit{cgroup, *limit, *charge, 0, each.throttles});
    }
    if (!tightest) return std::nullopt;
    Bytes cache = 0;
    for (const char* list : {"active_file ", "inactive_file ", "slab_reclaimable "})
        cache += read_number(folder + "/memory.stat", std::string(files.stat_prefix) + list).value_or(0);
    tightest->reclaimable_bytes = std::min(cache, tightest->charged_bytes);
    return tightest;
}

/// How much of the start of `cgroup` the mount leaves out. Under v1, a container has only its own subtree mounted, but
/// /proc gives it whole paths.
std::optional<std::size_t> unmounted_length(Pid pid, const std::string& mount, const std::string& cgroup) {
    if (cgroup == "/" || read_number(mount + cgroup + "/cgroup.procs")) return 0;
    for (std::size_t length = 0; length < cgroup.size();) {
        length = std::min(cgroup.find('/', length + 1), cgroup.size());
        const std::string members = read_file_start(mount + cgroup.substr(length) + "/cgroup.procs").value_or("");
        if (('\n' + members).find(fmt::format("\n{}\n", raw(pid))) != std::string::npos) return length;
    }
    return std::nullopt;
}

/// A memory cgroup, as one mount shows it.
struct MountedCgroup {
    const MemoryFiles* files;
    std::string mount;
    std::string path;
    std::size_t unmounted;  // of the start of `path`

    [[nodiscard]] std::string folder_of(const std::string& ancestor) const {
        return mount + ancestor.substr(unmounted);
    }
};

std::vector<MountedCgroup> mounted_cgroups(Pid pid, const std::vector<CgroupMembership>& memberships,
                                           const std::vector<std::string>& roots) {
    std::vector<MountedCgroup> found;
    for (const auto& [controllers, cgroup] : memberships) {
        if (!controllers.empty() && ("," + controllers + ",").find(",memory,") == std::string::npos) continue;
        // A path with `..` lies outside heaptap's cgroup namespace, whose own limit says nothing of it.
        if (cgroup.starts_with("/..")) continue;
        const MemoryFiles& files = controllers.empty() ? kUnifiedFiles : kLegacyFiles;
        for (const std::string& root : roots) {
            if (const auto unmounted = unmounted_length(pid, root + files.mount, cgroup))
                found.push_back({&files, root + files.mount, cgroup, *unmounted});
        }
    }
    return found;
}

}  // namespace

std::vector<std::string> memory_cgroup_folders(Pid pid) {
    std::vector<std::string> folders;
    for (const MountedCgroup& cgroup : mounted_cgroups(pid, read_cgroups(pid), cgroup_roots()))
        folders.push_back(cgroup.folder_of(cgroup.path));
    return folders;
}

std::optional<MemoryLimit> tightest_memory_limit(Pid pid, const std::vector<CgroupMembership>& memberships,
                                                 const std::vector<std::string>& roots, Bytes machine_bytes) {
    std::optional<MemoryLimit> tightest;
    for (const MountedCgroup& cgroup : mounted_cgroups(pid, memberships, roots)) {
        for (std::filesystem::path path = cgroup.path;; path = path.parent_path()) {
            keep_tighter(tightest, limit_of(cgroup.folder_of(path), path, *cgroup.files, machine_bytes));
            if (!path.has_relative_path() || path.string().size() == cgroup.unmounted) break;
        }
    }
    return tightest;
}

std::optional<MemoryLimit> read_memory_limit(Pid pid) {
    struct sysinfo machine {};
    sysinfo(&machine);
    return tightest_memory_limit(pid, read_cgroups(pid), cgroup_roots(), Bytes{machine.totalram} * machine.mem_unit);
}

MemoryLimit machine_memory_from(std::string_view meminfo) {
    // Where /proc/meminfo is hidden, as by systemd's ProcSubset=pid, the machine sets no limit that can be seen.
    const Bytes total = parse_kibibytes(meminfo, "MemTotal:").value_or(UINT64_MAX);
    const Bytes available = parse_kibibytes(meminfo, "MemAvailable:").value_or(total);
    return {.limit_bytes = total, .charged_bytes = total - std::min(total, available)};
}

MemoryLimit read_machine_memory() { return machine_memory_from(read_file_start("/proc/meminfo").value_or("")); }

}  // namespace heaptap
