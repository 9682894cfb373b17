#include "system/cgroup/cgroups.h"

#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <filesystem>
#include <sstream>

#include "base/error.h"
#include "system/cgroup/cgroup_namespace.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

bool is_unified(const std::string& path) {
    struct statfs filesystem {};
    return statfs(path.c_str(), &filesystem) == 0 && filesystem.f_type == CGROUP2_SUPER_MAGIC;
}

std::string path_on_host(std::string_view path) {
    if (!own_cgroup_on_host()) return std::string(path);
    return std::filesystem::path(fmt::format("{}{}/", *own_cgroup_on_host(), path)).lexically_normal().parent_path();
}

double quota_of(const CgroupMembership& membership, const std::string& path, const std::vector<std::string>& roots) {
    const auto text = [](const std::string& file) { return read_file_start(file).value_or(""); };
    if (membership.controllers.empty()) return parse_cpu_quota(text(unified_root() + path + "/cpu.max")).value_or(1);
    // Under cgroup v1, even a privileged container has only its own subtree mounted.
    double share = 1;
    for (const std::string& root : roots) {
        const std::string folder = fmt::format("{}/sys/fs/cgroup/cpu{}", root, path);
        const std::string quota = text(folder + "/cpu.cfs_quota_us") + text(folder + "/cpu.cfs_period_us");
        share = std::min(share, parse_cpu_quota(quota).value_or(1));
    }
    return share;
}

}  // namespace

std::string unified_root() {
    const std::string mount = cgroup_roots().front() + "/sys/fs/cgroup";
    return is_unified(mount) ? mount : mount + "/unified";
}

std::vector<CgroupMembership> parse_cgroups(std::string_view text) {
    std::vector<CgroupMembership> memberships;
    for_each_part(text, '\n', [&](std::string_view line) {
        const std::size_t first = line.find(':');
        const std::size_t second = line.find(':', first + 1);
        if (second == std::string_view::npos) return;
        memberships.push_back({.controllers = std::string(line.substr(first + 1, second - first - 1)),
                               .path = path_on_host(line.substr(second + 1))});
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

std::string unified_path(const std::string& path) {
    cgroup_id(path);
    const std::filesystem::path relative =
        is_unified(path) ? std::filesystem::relative(path, unified_root()) : std::filesystem::path(path);
    return (std::filesystem::path("/") / relative).lexically_normal();
}

CgroupMembership find_cgroup(const std::string& path) {
    const std::string root = "/sys/fs/cgroup/memory";
    const std::filesystem::path inner =
        (std::filesystem::path("/") / (path.starts_with(root) ? path.substr(root.size()) : path) / "")
            .lexically_normal()
            .parent_path();
    if (!is_unified(path) && read_number(root + inner.string() + "/memory.usage_in_bytes")) return {"memory", inner};
    return {.path = unified_path(path)};
}

std::optional<double> parse_cpu_quota(std::string_view text) {
    double quota = 0;
    double period = 0;
    std::istringstream words{std::string(text)};
    if (!(words >> quota >> period) || quota <= 0 || period <= 0) return std::nullopt;
    return quota / period;
}

std::vector<std::string> own_and_host_roots() { return {"", kHostRoot}; }

std::vector<std::string> cgroup_roots() {
    return own_cgroup_on_host() ? std::vector<std::string>{kHostRoot} : own_and_host_roots();
}

double cpu_share(Pid pid) { return cpu_share(read_cgroups(pid), cgroup_roots()); }

double cpu_share(const std::vector<CgroupMembership>& memberships, const std::vector<std::string>& roots) {
    double share = 1;
    for (const CgroupMembership& membership : memberships) {
        bool limits_cpu = membership.controllers.empty();
        for_each_part(membership.controllers, ',', [&](std::string_view name) { limits_cpu |= name == "cpu"; });
        if (!limits_cpu || membership.path.starts_with("/..")) continue;
        for (std::filesystem::path path = membership.path;; path = path.parent_path()) {
            share = std::min(share, quota_of(membership, path, roots));
            if (!path.has_relative_path()) break;
        }
    }
    return share;
}

}  // namespace heaptap
