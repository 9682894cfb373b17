// Finds running processes by what /proc says of them, without BPF.
#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "system/cgroup/cgroups.h"
#include "system/service/labels.h"

namespace heaptap {

/// Selects the processes that match any of its members.
struct ProcessQuery {
    std::vector<Pid> pids;
    std::vector<std::string> comms;         // of the main thread or of the executable
    std::vector<CgroupMembership> cgroups;  // and those below them
    bool all = false;
    bool tree = false;  // also the descendants of the above
};

/// The processes that existed at construction.
class ProcessList {
  public:
    /// `proc` is where procfs is, and containers' names are looked for under each of `roots`.
    explicit ProcessList(std::string proc = "/proc", std::vector<std::string> roots = own_and_host_roots());

    /// Those with memory, largest first, without heaptap itself.
    [[nodiscard]] std::vector<Pid> select(const ProcessQuery& query) const;
    /// The cgroups of a systemd unit, which is taken for a service if it has no suffix.
    [[nodiscard]] std::vector<CgroupMembership> cgroups_of_unit(const std::string& name) const;
    /// By name, by at least 4 digits of its id, or under Kubernetes by whole components of NAMESPACE/POD/CONTAINER.
    [[nodiscard]] std::vector<CgroupMembership> cgroups_of_container(const std::string& name) const;

  private:
    struct Entry {
        Pid pid;
        Pid parent;
        std::string comm;
        std::uint64_t rss_bytes;
    };

    [[nodiscard]] std::string text_of(Pid pid, std::string_view file) const;
    [[nodiscard]] bool has_any_name(const Entry& entry, const std::vector<std::string>& names) const;
    /// The outermost populated cgroups for which `matches(labels, last path component)` holds.
    template <typename Matches>
    std::vector<CgroupMembership> find_cgroups(Matches matches) const;

    std::string proc_;
    std::vector<std::string> roots_;
    std::vector<Entry> entries_;
};

}  // namespace heaptap
