#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/ids.h"

namespace heaptap {

/// One line of /proc/PID/cgroup. `controllers` is empty for the unified hierarchy.
struct CgroupMembership {
    std::string controllers;
    std::string path;
};

/// Where the unified hierarchy is mounted.
std::string unified_root();

/// Returns the host's paths, even inside a cgroup namespace: see cgroup_namespace.h.
std::vector<CgroupMembership> parse_cgroups(std::string_view text);
std::vector<CgroupMembership> read_cgroups(Pid pid);

/// The kernel's id of a cgroup, given as a folder or as /proc/PID/cgroup prints it. Throws Error.
std::uint64_t cgroup_id(const std::string& path);
/// Normalises either form to the path that /proc/PID/cgroup prints. Throws Error.
std::string unified_path(const std::string& path);

/// As `unified_path`, but also accepts a cgroup of the v1 memory controller.
CgroupMembership find_cgroup(const std::string& path);

/// The quota in CPUs from the text of `cpu.max`, or nothing if there is no limit.
std::optional<double> parse_cpu_quota(std::string_view text);
/// The share of one CPU that the process may use: 1 unless its cgroup or an ancestor gives it less.
double cpu_share(Pid pid);
/// The same, with the hierarchies of cgroup v1 looked for under each of `roots`.
double cpu_share(const std::vector<CgroupMembership>& memberships, const std::vector<std::string>& roots);

/// The root directories of heaptap and of pid 1. The second is the host's if heaptap shares its pid namespace.
std::vector<std::string> own_and_host_roots();
/// The root directories under which the paths from `parse_cgroups` may be valid.
std::vector<std::string> cgroup_roots();

}  // namespace heaptap
