#include "system/service/container_names.h"

#include <fmt/core.h>
#include <mntent.h>

#include <climits>
#include <filesystem>
#include <nlohmann/json.hpp>
#include <set>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

using nlohmann::json;

/// Only root can write these files. One that is too large, damaged or missing is treated as empty.
constexpr std::size_t kMaxRuntimeFileBytes = 4 << 20;
constexpr std::size_t kMaxRuntimeFolders = 16;

json read_json(const std::string& path) {
    return json::parse(read_file_start(path, kMaxRuntimeFileBytes).value_or(""), nullptr, /*allow_exceptions=*/false);
}

const json& member(const json& object, const char* key) {
    static const json kNothing;
    const auto found = object.find(key);
    return found == object.end() ? kNothing : *found;
}

std::string text_of(const json& value) { return value.is_string() ? value.get<std::string>() : ""; }

/// `tags` are annotations or labels, whose keys differ by runtime. A pod's sandbox container has no name, or `POD`.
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

std::string docker_name(const std::string& data_root, const std::string& id) {
    const json config = read_json(fmt::format("{}/containers/{}/config.v2.json", data_root, id));
    if (std::string name = name_in(member(member(config, "Config"), "Labels")); !name.empty()) return name;
    const std::string name = text_of(member(config, "Name"));
    return name.substr(name.starts_with('/'));
}

/// From the OCI bundle, as containerd and CRI-O lay it out.
std::string annotated_name(const std::string& state_root, const std::string& id) {
    for (const std::string& bundle : {id, "overlay-containers/" + id + "/userdata"}) {
        const json config = read_json(fmt::format("{}/{}/config.json", state_root, bundle));
        if (std::string name = name_in(member(config, "annotations")); !name.empty()) return name;
    }
    return "";
}

std::string podman_name(const std::string& storage, const std::string& id) {
    for (const char* list : {"containers.json", "volatile-containers.json"}) {
        for (const json& container : read_json(storage + "/overlay-containers/" + list)) {
            const json& names = member(container, "names");
            if (text_of(member(container, "id")) == id && !names.empty()) return text_of(names.front());
        }
    }
    return "";
}

/// Finds the runtimes' folders from their mounts. A container's root file system is two or three levels below one:
/// FOLDER/ID/rootfs, FOLDER/overlay2/LAYER/merged or FOLDER/rootfs/overlayfs/ID. Only root can mount an overlay there.
std::set<std::string> folders_above_overlays(const std::string& root, const std::string& id) {
    std::set<std::string> folders;
    const std::unique_ptr<FILE, int (*)(FILE*)> table(setmntent((root + "/proc/1/mounts").c_str(), "re"), endmntent);
    mntent mount{};
    std::array<char, 2 * PATH_MAX> line{};
    while (table && folders.size() < kMaxRuntimeFolders && getmntent_r(table.get(), &mount, line.data(), line.size())) {
        if (std::string_view(mount.mnt_type) != "overlay") continue;
        const std::filesystem::path place = mount.mnt_dir;
        const std::filesystem::path above = place.parent_path().parent_path();
        if (place.parent_path().filename() == id) folders.insert(above);
        if (place.filename() == "merged" || place.filename() == id) folders.insert(above.parent_path());
    }
    return folders;
}

std::optional<std::string> name_in_folders(const std::string& root, const std::set<std::string>& folders,
                                           const std::string& id) {
    for (const auto look_up : {docker_name, annotated_name, podman_name}) {
        for (const std::string& folder : folders) {
            if (std::string name = look_up(root + folder, id); !name.empty()) return name;
        }
    }
    return std::nullopt;
}

}  // namespace

std::optional<std::string> read_container_name(const std::string& root, const std::string& id) {
    // The default folders also cover storage that is no overlay, and runtimes that mount in their own namespace.
    static const std::set<std::string> kDefaultFolders{"/var/lib/docker",
                                                       "/var/lib/containers/storage",
                                                       "/run/containers/storage",
                                                       "/run/containerd/io.containerd.runtime.v2.task/k8s.io",
                                                       "/run/containerd/io.containerd.runtime.v2.task/default",
                                                       "/run/k3s/containerd/io.containerd.runtime.v2.task/k8s.io"};
    const auto name = name_in_folders(root, kDefaultFolders, id);
    return name ? name : name_in_folders(root, folders_above_overlays(root, id), id);
}

}  // namespace heaptap
