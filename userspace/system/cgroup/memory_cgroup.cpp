#include "system/cgroup/memory_cgroup.h"

#include <fmt/core.h>

#include <filesystem>
#include <sstream>

#include "system/process/page_map.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr const char* kUnifiedMount = "/sys/fs/cgroup";
constexpr const char* kVersionOneMount = "/sys/fs/cgroup/memory";

/// The length of the prefix of `cgroup` that lies above the mount. Under v1, a container has only its own subtree
/// mounted, but /proc shows it full paths.
std::optional<std::size_t> unmounted_length(Pid pid, const std::string& mount, const std::string& cgroup) {
    // Version 1 sorts all of a cgroup's threads for each reading of its members, so ask for its charge instead.
    const char* sign_of_use = mount.ends_with(kVersionOneMount) ? "/memory.usage_in_bytes" : "/cgroup.procs";
    if (cgroup == "/" || read_number(mount + cgroup + sign_of_use) > 0U) return 0;
    for (std::size_t length = 0; length < cgroup.size();) {
        length = std::min(cgroup.find('/', length + 1), cgroup.size());
        const std::string members = read_file_start(mount + cgroup.substr(length) + "/cgroup.procs").value_or("");
        if (('\n' + members).find(fmt::format("\n{}\n", raw(pid))) != std::string::npos) return length;
    }
    return std::nullopt;
}

}  // namespace

Counters::Counters(std::string_view text, Bytes unit) {
    for_each_part(text, '\n', [&](std::string_view line) {
        std::string name;
        if (Bytes value = 0; std::istringstream(std::string(line)) >> name >> value) values_[name] = value * unit;
    });
}

std::optional<MemoryCgroup> MemoryCgroup::in_folder(std::string folder, std::string path) {
    MemoryCgroup cgroup(std::move(folder), std::move(path), true);
    if (cgroup.charge()) return cgroup;
    cgroup.is_unified_ = false;
    return cgroup.charge() ? std::optional(std::move(cgroup)) : std::nullopt;
}

std::optional<MemoryCgroup> MemoryCgroup::at(const std::string& path) {
    for (const std::string& root : cgroup_roots()) {
        for (const char* mount : {kUnifiedMount, kVersionOneMount}) {
            if (auto cgroup = in_folder(fmt::format("{}{}{}", root, mount, path), path)) return cgroup;
        }
    }
    return std::nullopt;
}

std::vector<MemoryCgroup> MemoryCgroup::holding(Pid pid, const std::vector<CgroupMembership>& memberships,
                                                const std::vector<std::string>& roots) {
    std::vector<MemoryCgroup> found;
    for (const auto& [controllers, own] : memberships) {
        if (!controllers.empty() && ("," + controllers + ",").find(",memory,") == std::string::npos) continue;
        // A path with `..` lies outside heaptap's cgroup namespace, so the mounted limits do not apply to it.
        if (own.starts_with("/..")) continue;
        for (const std::string& root : roots) {
            const std::string mount = root + (controllers.empty() ? kUnifiedMount : kVersionOneMount);
            const std::optional<std::size_t> unmounted = unmounted_length(pid, mount, own);
            for (std::filesystem::path path = own; unmounted; path = path.parent_path()) {
                if (auto cgroup = in_folder(mount + path.string().substr(*unmounted), path))
                    found.push_back(std::move(*cgroup));
                if (!path.has_relative_path() || path.string().size() == *unmounted) break;
            }
        }
    }
    return found;
}

std::optional<Bytes> MemoryCgroup::charge() const { return number(is_unified_ ? "current" : "usage_in_bytes"); }

std::optional<Bytes> MemoryCgroup::hard_limit() const { return number(is_unified_ ? "max" : "limit_in_bytes"); }

std::vector<MemoryLimit> MemoryCgroup::limits(Bytes machine_bytes) const {
    std::vector<MemoryLimit> found;
    const auto add = [&](std::optional<Bytes> limit, std::optional<Bytes> charged, std::optional<bool> throttles) {
        if (limit && charged && *limit < machine_bytes) found.push_back({path_, *limit, *charged, 0, throttles});
    };
    const std::optional<Bytes> charged = charge();
    add(hard_limit(), charged, std::nullopt);
    if (is_unified_) {
        add(number("high"), charged, true);
    } else {
        add(number("memsw.limit_in_bytes"), number("memsw.usage_in_bytes"), std::nullopt);
    }
    if (found.empty()) return found;

    const Counters counters = stat();
    const std::string prefix = is_unified_ ? "" : "total_";  // of the lines that include the cgroups below
    Bytes cache = 0;
    for (const char* list : {"active_file", "inactive_file", "slab_reclaimable"}) cache += counters[prefix + list];
    for (MemoryLimit& limit : found) limit.reclaimable_bytes = std::min(cache, limit.charged_bytes);
    return found;
}

std::optional<std::uint64_t> MemoryCgroup::oom_kills() const {
    return number(is_unified_ ? "events" : "oom_control", "oom_kill ");
}

Counters MemoryCgroup::stat() const { return Counters(read_file_start(folder_ + "/memory.stat").value_or("")); }

std::optional<std::uint64_t> MemoryCgroup::number(const char* file, std::string_view label) const {
    return read_number(folder_ + "/memory." + file, label);
}

Bytes machine_bytes() { return static_cast<Bytes>(sysconf(_SC_PHYS_PAGES)) * system_page_bytes(); }

}  // namespace heaptap
