// The files of the memory controller, in version 1 or 2. See the kernel's admin-guide/cgroup-v2.rst and
// cgroup-v1/memory.rst.
#pragma once

#include <map>

#include "snapshot/findings.h"
#include "system/cgroup/cgroups.h"

namespace heaptap {

/// Lines of a name and a number, as in memory.stat and /proc/meminfo. A name that is missing counts as 0.
class Counters {
  public:
    explicit Counters(std::string_view text, Bytes unit = 1);
    Bytes operator[](const std::string& name) const { return values_.contains(name) ? values_.at(name) : 0; }

  private:
    std::map<std::string, Bytes> values_;
};

/// A cgroup with the memory controller. Each call reads its files anew, and gives nothing once it is removed.
class MemoryCgroup {
  public:
    /// `path` is as /proc/PID/cgroup prints it. Empty if `folder` has the files of neither version.
    static std::optional<MemoryCgroup> in_folder(std::string folder, std::string path);
    static std::optional<MemoryCgroup> at(const std::string& path);
    /// The cgroup of a process, then its ancestors, for each of `roots` under which a hierarchy shows them.
    static std::vector<MemoryCgroup> holding(Pid pid, const std::vector<CgroupMembership>& memberships,
                                             const std::vector<std::string>& roots);
    static std::vector<MemoryCgroup> holding(Pid pid) { return holding(pid, read_cgroups(pid), cgroup_roots()); }

    [[nodiscard]] const std::string& path() const { return path_; }
    [[nodiscard]] bool is_unified() const { return is_unified_; }
    [[nodiscard]] std::optional<Bytes> charge() const;
    /// The limit at which the OOM killer is called.
    [[nodiscard]] std::optional<Bytes> hard_limit() const;
    /// Each limit below `machine_bytes`, with its charge: also `memory.high`, or version 1's limit with swap.
    [[nodiscard]] std::vector<MemoryLimit> limits(Bytes machine_bytes) const;
    [[nodiscard]] std::optional<std::uint64_t> oom_kills() const;
    [[nodiscard]] Counters stat() const;

  private:
    MemoryCgroup(std::string folder, std::string path, bool is_unified)
        : folder_(std::move(folder)), path_(std::move(path)), is_unified_(is_unified) {}
    [[nodiscard]] std::optional<std::uint64_t> number(const char* file, std::string_view label = "") const;

    std::string folder_;
    std::string path_;
    bool is_unified_;
};

/// The machine's RAM. A limit of this or more counts as none.
Bytes machine_bytes();

}  // namespace heaptap
