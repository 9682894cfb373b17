#pragma once

#include <optional>
#include <string>

namespace heaptap {

/// What Docker, containerd, CRI-O or Podman calls the container, going by its files under the folder `root`. Under
/// Kubernetes it is NAMESPACE/POD/CONTAINER. `id` must be hexadecimal digits.
std::optional<std::string> read_container_name(const std::string& root, const std::string& id);

}  // namespace heaptap
