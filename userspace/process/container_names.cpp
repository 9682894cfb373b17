#include "process/container_names.h"

#include <fmt/core.h>

#include <nlohmann/json.hpp>

#include "process/proc_files.h"

namespace heaptap {
namespace {

using nlohmann::json;

/// Only root can write these files. One that is larger, damaged or missing reads as nothing.
constexpr std::size_t kMostFileBytes = 4 << 20;

json read_json(const std::string& path) {
    return json::parse(read_file_start(path, kMostFileBytes).value_or(""), nullptr, /*allow_exceptions=*/false);
}

const json& member(const json& object, const char* key) {
    static const json kNothing;
    const auto found = object.find(key);
    return found == object.end() ? kNothing : *found;
}

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : ""; }

/// Annotations or labels, as each runtime spells them. A pod's own container has no name, or `POD`.
std::string name_in(const json& tags) {
    const auto either = [&](const char* containerd, const char* others) {
        return text_of(member(tags, tags.contains(containerd) ? containerd : others));
    };
    const std::string pod = either("io.kubernetes.cri.sandbox-name", "io.kubernetes.pod.name");
    if (pod.empty()) return text_of(member(tags, "nerdctl/name"));
    const std::string container = either("io.kubernetes.cri.container-name", "io.kubernetes.container.name");
    return fmt::format("{}/{}/{}", either("io.kubernetes.cri.sandbox-namespace", "io.kubernetes.pod.namespace"), pod,
                       container.empty() ? "POD" : container);
}

std::string docker_name(const std::string& root, const std::string& id) {
    const json config = read_json(fmt::format("{}/var/lib/docker/containers/{}/config.v2.json", root, id));
    if (std::string name = name_in(member(member(config, "Config"), "Labels")); !name.empty()) return name;
    const std::string name = text_of(member(config, "Name"));
    return name.substr(name.starts_with('/'));
}

std::string annotated_name(const std::string& root, const std::string& id) {
    for (const std::string& bundle : {"containerd/io.containerd.runtime.v2.task/k8s.io/" + id,
                                      "containerd/io.containerd.runtime.v2.task/default/" + id,
                                      "k3s/containerd/io.containerd.runtime.v2.task/k8s.io/" + id,
                                      "containers/storage/overlay-containers/" + id + "/userdata"}) {
        const json config = read_json(fmt::format("{}/run/{}/config.json", root, bundle));
        if (std::string name = name_in(member(config, "annotations")); !name.empty()) return name;
    }
    return "";
}

std::string podman_name(const std::string& root, const std::string& id) {
    for (const char* list : {"containers.json", "volatile-containers.json"}) {
        for (const json& container : read_json(root + "/var/lib/containers/storage/overlay-containers/" + list)) {
            const json& names = member(container, "names");
            if (text_of(member(container, "id")) == id && !names.empty()) return text_of(names.front());
        }
    }
    return "";
}

}  // namespace

std::optional<std::string> read_container_name(const std::string& root, const std::string& id) {
    for (const auto look_up : {docker_name, annotated_name, podman_name}) {
        if (std::string name = look_up(root, id); !name.empty()) return name;
    }
    return std::nullopt;
}

}  // namespace heaptap
