// The options that choose which processes to follow.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

#include "snapshot/snapshot.h"
#include "system/service/selection.h"
#include "trace/tracer/config.h"

namespace heaptap::cli {

/// Must outlive the parsing of `command`.
class SelectorFlags {
  public:
    void add_to(CLI::App& command, const std::string& group = "Selectors (a union; later children are included)");
    /// As if `--tree` had been given.
    void include_descendants() { selector_.tree = true; }
    [[nodiscard]] bool empty() const {
        return pids_.empty() && units_.empty() && containers_.empty() && selector_.empty();
    }
    /// Each of `bare_words` is pids or a name. Units and containers become their cgroups, and must be running. Throws
    /// Error.
    [[nodiscard]] Selector selector(const std::vector<std::string>& bare_words = {}) const;
    /// The same for a short watch: a cgroup that exists only in v1 is replaced by its current processes.
    [[nodiscard]] Selector selector_for_now(const std::vector<std::string>& bare_words) const;
    /// The paths of the selected cgroups, units and containers.
    [[nodiscard]] std::vector<std::string> cgroup_paths() const;
    [[nodiscard]] bool selects_all() const { return selector_.all; }
    /// The processes that match now, largest first. Throws Error if there are none.
    [[nodiscard]] std::vector<Pid> processes(const std::vector<std::string>& bare_words) const;

  private:
    [[nodiscard]] Selector without_labels(const std::vector<std::string>& bare_words) const;
    [[nodiscard]] std::vector<CgroupMembership> all_cgroups() const;
    /// Of the units and containers, in every hierarchy or only the unified one.
    [[nodiscard]] std::vector<CgroupMembership> labelled_cgroups(bool unified_only) const;

    std::vector<std::string> units_;
    std::vector<std::string> containers_;
    std::vector<std::string> pids_;
    Selector selector_;
};

/// Throws UsageError for `--tree` with nothing selected, which would otherwise mean every process.
void check_tree_has_root(const Selector& selector);

/// A clause for each name, and for the cgroups, that none of the `followed` processes matches, with the likely cause.
std::vector<std::string> unmatched_selectors(const Selector& selector, const std::vector<Process>& followed);

}  // namespace heaptap::cli
