#include "process/cgroups.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

bool is_unified(const std::string& path) {
    struct statfs filesystem {};
    return statfs(path.c_str(), &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

std::string unified_root() { return is_unified("/sys/fs/cgroup") ? "/sys/fs/cgroup" : "/sys/fs/cgroup/unified"; }

std::optional<double> quota_of(const CgroupMembership& membership, const std::string& path) {
    const auto text = [](const std::string& file) { return read_file_start(file).value_or(""); };
    if (membership.controllers.empty()) return parse_cpu_quota(text(unified_root() + path + "/cpu.max"));
    const std::string folder = "/sys/fs/cgroup/cpu" + path;
    return parse_cpu_quota(text(folder + "/cpu.cfs_quota_us") + text(folder + "/cpu.cfs_period_us"));
}

}  // namespace

std::vector<CgroupMembership> parse_cgroups(std::string_view text) {
    std::vector<CgroupMembership> memberships;
    for_each_part(text, '\n', [&](std::string_view line) {
        const std::size_t first = line.find(':');
        const std::size_t second = line.find(':', first + 1);
        if (second == std::string_view::npos) return;
        memberships.push_back({.controllers = std::string(line.substr(first + 1, second - first - 1)),
                               .path = std::string(line.substr(second + 1))});
    });
    return memberships;
}

std::vector<CgroupMembership> read_cgroups(Pid pid) {
    return parse_cgroups(read_file_start(proc_path(pid, "cgroup")).value_or(""));
}

std::uint64_t cgroup_id(const std::string& path) {
    const std::string folder = is_unified(path) ? path : unified_root() + "/" + path;
    struct stat status {};
    if (!is_unified(folder) || stat(folder.c_str(), &status) != 0 || !S_ISDIR(status.st_mode)) {
        throw Error(
            "'{}' is no cgroup of the unified (v2) hierarchy; give a folder under {}, or what follows 0:: in "
            "/proc/PID/cgroup",
            path, unified_root());
    }
    return status.st_ino;
}

std::optional<double> parse_cpu_quota(std::string_view text) {
    double quota = 0;
    double period = 0;
    std::istringstream words{std::string(text)};
    if (!(words >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
    return quota / period;
}

double cpu_share(Pid pid) {
    double share = 1;
    for (const CgroupMembership& membership : read_cgroups(pid)) {
        bool limits_cpu = membership.controllers.empty();
        for_each_part(membership.controllers, ',', [&](std::string_view name) { limits_cpu |= name == "cpu"; });
        if (!limits_cpu) continue;
        for (std::filesystem::path path = membership.path;; path = path.parent_path()) {
            share = std::min(share, quota_of(membership, path).value_or(1));
            if (!path.has_relative_path()) break;
        }
    }
    return share;
}

}  // namespace heaptap
