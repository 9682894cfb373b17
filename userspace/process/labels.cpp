#include "process/labels.h"

#include "process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kContainerIdDigits = 64;
constexpr std::size_t kShortIdDigits = 12;

/// Docker, containerd, CRI-O and Podman all end a cgroup's name with the container's id, before any `.scope`.
std::string_view container_id(std::string_view name) {
    if (name.ends_with(".scope")) name.remove_suffix(std::string_view(".scope").size());
    const std::string_view digits = name.substr(name.find_last_not_of("0123456789abcdef") + 1);
    return digits.size() == kContainerIdDigits ? digits : std::string_view();
}

}  // namespace

Labels labels_of(const std::vector<CgroupMembership>& memberships) {
    Labels labels;
    for (const CgroupMembership& membership : memberships) {
        for_each_part(membership.path, '/', [&](std::string_view name) {
            if (const std::string_view id = container_id(name); !id.empty()) {
                labels.container = id.substr(0, kShortIdDigits);
            } else if (name.ends_with(".service") || name.ends_with(".scope")) {
                labels.unit = name;
            }
        });
    }
    return labels;
}

}  // namespace heaptap
