#include "system/cgroup/cgroup_namespace.h"

#include <filesystem>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

// The kernel does not reveal where a cgroup namespace is rooted, so search the host's hierarchy for it.
std::optional<std::string> find_own_cgroup() {
    namespace fs = std::filesystem;
    constexpr std::size_t kMaxSearchedCgroups = 100'000;
    const fs::path own = "/sys/fs/cgroup";
    const std::string host = kHostRoot + own.string();
    if (!read_file_start("/proc/1/cgroup").value_or("").starts_with("0::/..")) return std::nullopt;
    std::error_code error;
    std::error_code vanished;
    std::size_t searched = 0;
    for (fs::recursive_directory_iterator entry(host, error), end; !error && entry != end; entry.increment(error)) {
        if (!entry->is_directory(vanished)) continue;
        if (fs::equivalent(*entry, own, vanished)) return entry->path().string().substr(host.size());
        if (++searched == kMaxSearchedCgroups) break;
    }
    return std::nullopt;
}

}  // namespace

const std::optional<std::string>& own_cgroup_on_host() {
    static const std::optional<std::string> found = find_own_cgroup();
    return found;
}

}  // namespace heaptap
