// Seeing the host's cgroups from a container that has the host's pids but a cgroup namespace of its own, as every
// unprivileged pod has under cgroup v2.
#pragma once

#include <optional>
#include <string>

namespace heaptap {

/// The root of process 1, which is the host's if heaptap shares its pids.
constexpr const char* kHostRoot = "/proc/1/root";

/// The host's path for the cgroup that /proc shows heaptap as `/`. Nothing outside such a container.
const std::optional<std::string>& own_cgroup_on_host();

}  // namespace heaptap
