#pragma once

#include <map>
#include <mutex>
#include <string>
#include <vector>

#include "base/clock.h"
#include "system/cgroup/cgroups.h"

namespace heaptap {

/// What tells two services with the same comm apart. Either may be empty.
struct Labels {
    std::string unit;
    std::string container;

    bool operator==(const Labels&) const = default;
};

/// Finds labels in cgroup paths, and the names of containers in their runtimes' files. Thread-safe.
class Labeller {
  public:
    /// The files are looked for under each of `roots` in turn.
    explicit Labeller(std::vector<std::string> roots) : roots_(std::move(roots)) {}

    Labels labels_of(const std::vector<CgroupMembership>& memberships, Instant time);

  private:
    struct Container {
        std::string label;
        Instant used;
        Instant retry;  // when to look for its name again
    };

    std::string container_label(const std::string& id, Instant time);

    std::vector<std::string> roots_;
    std::mutex mutex_;
    std::map<std::string, Container> containers_;  // an LRU cache, by id
};

/// Looks in `own_and_host_roots`.
Labels labels_of(const std::vector<CgroupMembership>& memberships);

}  // namespace heaptap
