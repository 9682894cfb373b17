#include "system/service/labels.h"

#include <algorithm>
#include <charconv>

#include "system/process/proc_files.h"
#include "system/service/container_names.h"

namespace heaptap {
namespace {

constexpr std::size_t kContainerIdDigits = 64;
constexpr std::size_t kShortIdDigits = 12;
constexpr std::size_t kMaxContainers = 1024;
constexpr Duration kRetryInterval = std::chrono::seconds(10);

/// The text between `prefix` and `suffix`. Empty unless `text` has both.
std::string_view between(std::string_view prefix, std::string_view text, std::string_view suffix) {
    if (!text.starts_with(prefix) || !text.substr(prefix.size()).ends_with(suffix)) return {};
    return text.substr(prefix.size(), text.size() - prefix.size() - suffix.size());
}

/// Docker, containerd, CRI-O and Podman all end a cgroup's name with the container's id, before any `.scope`.
std::string_view container_id(std::string_view name) {
    if (name.ends_with(".scope")) name.remove_suffix(std::string_view(".scope").size());
    const std::string_view digits = name.substr(name.find_last_not_of("0123456789abcdef") + 1);
    return digits.size() == kContainerIdDigits ? digits : std::string_view();
}

/// systemd writes a dash inside a part of a unit's name as `\x2d`.
std::string unescaped(std::string_view name) {
    std::string result;
    while (!name.empty()) {
        unsigned char code = 0;
        const bool escape = name.starts_with("\\x") && name.size() >= 4 &&
                            std::from_chars(name.data() + 2, name.data() + 4, code, 16).ptr == name.data() + 4;
        result += escape ? static_cast<char>(code) : name.front();
        name.remove_prefix(escape ? 4 : 1);
    }
    return result;
}

/// LXC and systemd-nspawn put the name itself into the path.
std::string machine_name(std::string_view parent, std::string_view name) {
    if (parent == "lxc" || parent == "lxc.payload") return std::string(name);
    if (name.starts_with("machine-qemu")) return "";  // libvirt's virtual machines
    for (const std::string_view found : {between("lxc.payload.", name, ""), between("machine-", name, ".scope"),
                                         between("systemd-nspawn@", name, ".service")}) {
        if (!found.empty()) return unescaped(found);
    }
    return "";
}

}  // namespace

// The innermost unit and the innermost container count.
Labels Labeller::labels_of(const std::vector<CgroupMembership>& memberships, Instant time) {
    Labels labels;
    for (const CgroupMembership& membership : memberships) {
        std::string_view parent;
        for_each_part(membership.path, '/', [&](std::string_view name) {
            if (const std::string_view id = container_id(name); !id.empty()) {
                const bool is_monitor = name.find("-conmon-") != std::string_view::npos;  // outside the container
                if (!is_monitor) labels.container = container_label(std::string(id), time);
            } else if (std::string machine = machine_name(parent, name); !machine.empty()) {
                labels.container = std::move(machine);
            } else if (name.ends_with(".service") || name.ends_with(".scope")) {
                labels.unit = name;
            }
            parent = name;
        });
    }
    return labels;
}

std::string Labeller::container_label(const std::string& id, Instant time) {
    const std::scoped_lock lock(mutex_);
    if (containers_.size() >= kMaxContainers && !containers_.contains(id)) {
        containers_.erase(
            std::ranges::min_element(containers_, {}, [](const auto& entry) { return entry.second.used; }));
    }
    Container& container = containers_[id];
    container.used = time;
    if (time < container.retry) return container.label;

    std::optional<std::string> name;
    for (const std::string& root : roots_) {
        if (!name) name = read_container_name(root, id);
    }
    container.retry = name ? Instant::max() : time + kRetryInterval;
    return container.label = name.value_or(id.substr(0, kShortIdDigits));
}

Labels labels_of(const std::vector<CgroupMembership>& memberships) {
    static Labeller labeller(own_and_host_roots());
    return labeller.labels_of(memberships, now());
}

}  // namespace heaptap
