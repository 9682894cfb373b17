#include "cli/selector_flags.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text.h"
#include "cli/arguments.h"
#include "cli/command.h"
#include "report/views/diff.h"
#include "trace/tracer/target_check.h"

namespace heaptap::cli {
namespace {

constexpr std::size_t kMaxPidsOfCgroup = 256;

std::string_view hint_for_name(std::string_view name) {
    if (name.find(',') != std::string_view::npos) return "that is read as one name, so give each its own --comm";
    if (name.find('/') != std::string_view::npos) return "a name has no folder; `heaptap run` starts a program";
    if (name.find_first_of("*?") != std::string_view::npos)
        return "a name is no pattern, so try -p \"$(pgrep PATTERN)\"";
    return "the name must be exactly what `ps -o comm` prints";
}

std::string no_such_name(std::string_view name) {
    return fmt::format("no process is called '{}'; {}", printable(name), hint_for_name(name));
}

void check_has_memory(Pid pid) { check_target(pid, false); }

}  // namespace

void SelectorFlags::add_to(CLI::App& command, const std::string& group) {
    add_pid_option(command, pids_, "Processes by id")->group(group);
    command.add_option("--comm", selector_.comms, "Processes or executables of this name; its first 15 bytes count")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->group(group);
    command.add_option("--cgroup", selector_.cgroups, "Processes in this cgroup or below it")
        ->type_name("PATH")
        ->allow_extra_args(false)
        ->group(group);
    command.add_option("--unit", units_, "Processes of this systemd unit")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->group(group);
    command.add_option("--container", containers_, "Processes of this container, by name or id")
        ->type_name("NAME")
        ->allow_extra_args(false)
        ->group(group);
    command.add_flag("--all", selector_.all, "Every process")->group(group);
    command.add_flag("--tree", selector_.tree, "Also the descendants that the selected processes have already")
        ->group(group);
}

Selector SelectorFlags::without_labels(const std::vector<std::string>& bare_words) const {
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

std::vector<CgroupMembership> SelectorFlags::labelled_cgroups(bool unified_only) const {
    std::vector<CgroupMembership> all;
    if (units_.empty() && containers_.empty()) return all;
    const ProcessList list;
    const auto add = [&](std::vector<CgroupMembership> found, const char* noun, const std::string& name,
                         const char* lister) {
        if (name.empty()) throw UsageError("--{} is empty; give a name as `{}` prints it", noun, lister);
        if (found.empty())
            throw Error("no process runs in the {} '{}'; `{}` lists the names", noun, printable(name), lister);
        std::erase_if(found, [&](const CgroupMembership& each) { return unified_only && !each.controllers.empty(); });
        if (found.empty()) {
            throw Error(
                "the {} '{}' has no cgroup in the unified (v2) hierarchy; select its first process with --pid and "
                "--tree",
                noun, printable(name));
        }
        all.insert(all.end(), found.begin(), found.end());
    };
    for (const std::string& name : units_) add(list.cgroups_of_unit(name), "unit", name, "systemctl list-units");
    for (const std::string& name : containers_) add(list.cgroups_of_container(name), "container", name, "docker ps");
    return all;
}

Selector SelectorFlags::selector(const std::vector<std::string>& bare_words) const {
    Selector selector = without_labels(bare_words);
    for (const CgroupMembership& cgroup : labelled_cgroups(true)) selector.cgroups.push_back(cgroup.path);
    return selector;
}

std::vector<CgroupMembership> SelectorFlags::all_cgroups() const {
    std::vector<CgroupMembership> cgroups = labelled_cgroups(false);
    for (const std::string& path : selector_.cgroups) cgroups.push_back(find_cgroup(path));
    return cgroups;
}

std::vector<std::string> SelectorFlags::cgroup_paths() const {
    std::vector<std::string> paths;
    for (const CgroupMembership& cgroup : all_cgroups()) paths.push_back(cgroup.path);
    return paths;
}

Selector SelectorFlags::selector_for_now(const std::vector<std::string>& bare_words) const {
    Selector selector = without_labels(bare_words);
    selector.cgroups.clear();
    ProcessQuery legacy;
    for (CgroupMembership& cgroup : all_cgroups()) {
        if (cgroup.controllers.empty()) selector.cgroups.push_back(cgroup.path);
        if (cgroup.controllers == "memory") legacy.cgroups.push_back(cgroup);
    }
    if (legacy.cgroups.empty()) return selector;
    std::vector<Pid> pids = ProcessList().select(legacy);
    pids.resize(std::min(pids.size(), kMaxPidsOfCgroup));
    selector.pids.insert(selector.pids.end(), pids.begin(), pids.end());
    return selector;
}

std::vector<Pid> SelectorFlags::processes(const std::vector<std::string>& bare_words) const {
    const Selector selector = without_labels(bare_words);
    std::ranges::for_each(selector.pids, check_has_memory);
    const ProcessQuery query{selector.pids, selector.comms, all_cgroups(), selector.all, selector.tree};
    const ProcessList list;
    std::vector<Pid> pids = list.select(query);
    for (const std::string& name : selector.comms) {
        if (!list.select({.comms = {name}}).empty()) continue;
        if (pids.empty()) throw Error("{}", no_such_name(name));
        mention(no_such_name(name));
    }
    if (pids.empty()) throw Error("no running process matches");
    return pids;
}

void check_tree_has_root(const Selector& selector) {
    if (selector.tree && selector.empty()) throw UsageError("--tree needs a selector too, such as --pid or --comm");
}

std::vector<std::string> unmatched_selectors(const Selector& selector, const std::vector<Process>& followed) {
    std::vector<std::string> clauses;
    for (const std::string& name : selector.comms) {
        if (std::ranges::any_of(followed, [&](const Process& process) { return has_comm(process, name); })) continue;
        if (!ProcessList().select({.comms = {name}}).empty()) continue;  // matches by its executable
        // A config file's `comm = a, b` selects both the whole and its parts.
        if (name.find(',') != std::string::npos &&
            std::ranges::count(selector.comms, name.substr(0, name.find(','))) > 0)
            continue;
        clauses.push_back(no_such_name(name));
    }
    if (followed.empty() && !selector.cgroups.empty())
        clauses.push_back(
            printable(fmt::format("no process is in the cgroup {}", fmt::join(selector.cgroups, " or "))));
    return clauses;
}

}  // namespace heaptap::cli
