#include "cli/selector_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "analysis/diff.h"
#include "base/error.h"
#include "base/text.h"
#include "cli/arguments.h"

namespace heaptap::cli {
namespace {

std::string_view hint_for_name(std::string_view name) {
    if (name.find(',') != std::string_view::npos) return "that is read as one name, so give each its own --comm";
    if (name.find('/') != std::string_view::npos) return "a name has no folder; `heaptap run` starts a program";
    if (name.find_first_of("*?") != std::string_view::npos)
        return "a name is no pattern, so try -p \"$(pgrep PATTERN)\"";
    return "the name must be exactly what `ps -o comm` prints";
}

}  // namespace

void SelectorFlags::add_to(CLI::App& command) {
    const std::string group = "Selectors (a union; later children are included)";
    add_pid_option(command, pids_, "Processes by id")->group(group);
    command.add_option("--comm", selector_.comms, "Processes of exactly this name, of which the kernel keeps 15 bytes")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->group(group);
    command.add_option("--cgroup", selector_.cgroups, "Processes in this cgroup or below it")
        ->type_name("PATH")
        ->allow_extra_args(false)
        ->group(group);
    command.add_flag("--all", selector_.all, "Every process")->group(group);
    command.add_flag("--tree", selector_.tree, "Also the descendants that the selected processes have already")
        ->group(group);
}

Selector SelectorFlags::selector(const std::vector<std::string>& bare_words) const {
    Selector selector = selector_;
    std::vector<std::string> pids = pids_;
    for (const std::string& word : bare_words) (looks_like_pids(word) ? pids : selector.comms).push_back(word);
    selector.pids = parse_pids(pids);
    for (const std::string& comm : selector.comms) {
        if (comm.empty()) throw UsageError("--comm is empty; give a name as `ps -o comm` prints it");
    }
    for (const std::string& cgroup : selector.cgroups) {
        if (cgroup.empty()) throw UsageError("--cgroup is empty; give a path such as /system.slice/redis.service");
    }
    return selector;
}

void check_tree_has_root(const Selector& selector) {
    if (selector.tree && selector.empty()) throw UsageError("--tree needs a selector too, such as --pid or --comm");
}

std::vector<std::string> unmatched_selectors(const Selector& selector, const std::vector<Process>& followed) {
    std::vector<std::string> clauses;
    for (const std::string& name : selector.comms) {
        if (std::ranges::any_of(followed, [&](const Process& process) { return has_comm(process, name); })) continue;
        // A config file's `comm = a, b` selects both the whole and its parts.
        if (name.find(',') != std::string::npos &&
            std::ranges::count(selector.comms, name.substr(0, name.find(','))) > 0)
            continue;
        clauses.push_back(fmt::format("no process is called '{}'; {}", printable(name), hint_for_name(name)));
    }
    if (followed.empty() && !selector.cgroups.empty())
        clauses.push_back(
            printable(fmt::format("no process is in the cgroup {}", fmt::join(selector.cgroups, " or "))));
    return clauses;
}

}  // namespace heaptap::cli
