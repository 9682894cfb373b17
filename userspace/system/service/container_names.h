#pragma once

#include <optional>
#include <string>

namespace heaptap {

/// The container's name in Docker, containerd, CRI-O or Podman, from the runtime's files under `root`. Under Kubernetes
/// it is NAMESPACE/POD/CONTAINER. `id` must be hexadecimal digits.
std::optional<std::string> read_container_name(const std::string& root, const std::string& id);

}  // namespace heaptap
