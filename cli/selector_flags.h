// The options that choose which processes to follow.
#pragma once

#include <CLI/App.hpp>
#include <string>
#include <vector>

#include "snapshot/snapshot.h"
#include "tracer/config.h"

namespace heaptap::cli {

/// Must outlive the parsing of `command`.
class SelectorFlags {
  public:
    void add_to(CLI::App& command);
    /// Each of `bare_words` is pids or a name. Throws UsageError.
    [[nodiscard]] Selector selector(const std::vector<std::string>& bare_words = {}) const;

  private:
    std::vector<std::string> pids_;
    Selector selector_;
};

/// Throws UsageError for `--tree` with nothing selected, which would otherwise mean every process.
void check_tree_has_root(const Selector& selector);

/// A clause for each name, and for the cgroups, that none of the `followed` processes matches, with the likely cause.
std::vector<std::string> unmatched_selectors(const Selector& selector, const std::vector<Process>& followed);

}  // namespace heaptap::cli
