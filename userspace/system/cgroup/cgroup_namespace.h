// Finds the host's cgroups from a container that shares the host's pid namespace but has its own cgroup namespace, as
// every unprivileged pod does under cgroup v2.
#pragma once

#include <optional>
#include <string>

namespace heaptap {

/// The root directory of pid 1, which is the host's if heaptap shares its pid namespace.
constexpr const char* kHostRoot = "/proc/1/root";

/// The host's path for the root of heaptap's cgroup namespace. Empty outside such a container.
const std::optional<std::string>& own_cgroup_on_host();

}  // namespace heaptap
