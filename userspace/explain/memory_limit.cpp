#include "explain/memory_limit.h"

#include <fmt/core.h>
#include <sys/sysinfo.h>

#include <filesystem>

#include "process/proc_files.h"

namespace heaptap {
namespace {

struct MemoryFiles {
    const char* mount;
    const char* limit;
    const char* charge;
    std::string_view stat_prefix;  // of the lines that include the cgroups below
};
constexpr MemoryFiles kUnifiedFiles{"/sys/fs/cgroup", "/memory.max", "/memory.current", ""};
constexpr MemoryFiles kLegacyFiles{"/sys/fs/cgroup/memory", "/memory.limit_in_bytes", "/memory.usage_in_bytes",
                                   "total_"};

std::optional<MemoryLimit> limit_of(const std::string& root, const std::string& cgroup, const MemoryFiles& files) {
    const std::string folder = root + files.mount + cgroup;
    const auto limit = read_number(folder + files.limit);
    const auto charge = read_number(folder + files.charge);
    if (!limit || !charge) return std::nullopt;
    Bytes cache = 0;
    for (const char* list : {"active_file ", "inactive_file "})
        cache += read_number(folder + "/memory.stat", std::string(files.stat_prefix) + list).value_or(0);
    return MemoryLimit{cgroup, *limit, *charge, std::min(cache, *charge)};
}

}  // namespace

std::optional<MemoryLimit> tightest_memory_limit(const std::vector<CgroupMembership>& memberships,
                                                 const std::vector<std::string>& roots, Bytes machine_bytes) {
    std::optional<MemoryLimit> tightest;
    for (const auto& [controllers, cgroup] : memberships) {
        if (!controllers.empty() && ("," + controllers + ",").find(",memory,") == std::string::npos) continue;
        // A path with `..` lies outside heaptap's cgroup namespace, whose own limit says nothing of it.
        if (cgroup.starts_with("/..")) continue;
        for (const std::string& root : roots) {
            const MemoryFiles& files = controllers.empty() ? kUnifiedFiles : kLegacyFiles;
            if (!read_number(fmt::format("{}{}{}/cgroup.procs", root, files.mount, cgroup)) && cgroup != "/") continue;
            for (std::filesystem::path path = cgroup;; path = path.parent_path()) {
                const auto found = limit_of(root, path, files);
                if (found && found->limit_bytes < machine_bytes && (!tightest || found->room() < tightest->room()))
                    tightest = found;
                if (!path.has_relative_path()) break;
            }
        }
    }
    return tightest;
}

std::optional<MemoryLimit> read_memory_limit(Pid pid) {
    struct sysinfo machine {};
    sysinfo(&machine);
    return tightest_memory_limit(read_cgroups(pid), cgroup_roots(), Bytes{machine.totalram} * machine.mem_unit);
}

}  // namespace heaptap
