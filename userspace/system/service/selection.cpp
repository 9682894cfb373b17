#include "system/service/selection.h"

#include <fmt/core.h>

#include <algorithm>
#include <charconv>
#include <filesystem>
#include <set>

#include "system/process/mappings.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kCommBytes = 15;
constexpr std::size_t kMinIdDigits = 4;
constexpr std::size_t kIdDigits = 64;

bool lies_within(const CgroupMembership& inner, const CgroupMembership& outer) {
    const std::string folder = outer.path.ends_with('/') ? outer.path : outer.path + '/';
    return inner.controllers == outer.controllers && (inner.path + '/').starts_with(folder);
}

bool has_container_id(std::string_view cgroup, std::string_view digits) {
    if (cgroup.ends_with(".scope")) cgroup.remove_suffix(std::string_view(".scope").size());
    return digits.size() >= kMinIdDigits && cgroup.size() >= kIdDigits &&
           cgroup.substr(cgroup.size() - kIdDigits).starts_with(digits);
}

}  // namespace

ProcessList::ProcessList(std::string proc, std::vector<std::string> roots)
    : proc_(std::move(proc)), roots_(std::move(roots)) {
    std::error_code error;
    for (std::filesystem::directory_iterator entry(proc_, error), end; !error && entry != end; entry.increment(error)) {
        const std::string name = entry->path().filename();
        int number = 0;
        if (std::from_chars(name.data(), name.data() + name.size(), number).ec != std::errc{}) continue;
        const std::string text = text_of(Pid{number}, "status");
        const ProcessStatus status = parse_status(text);
        const bool outlives_main_thread = status.zombie && status.threads > 1;
        if (!status.has_memory && !outlives_main_thread) continue;
        std::string comm = text_of(Pid{number}, "comm");
        if (comm.ends_with('\n')) comm.pop_back();
        entries_.push_back({Pid{number}, status.parent, std::move(comm), parse_kibibytes(text, "VmRSS:").value_or(0)});
    }
    std::ranges::sort(entries_, {}, [](const Entry& each) { return std::pair(~each.rss_bytes, each.pid); });
}

std::string ProcessList::text_of(Pid pid, std::string_view file) const {
    return read_file_start(fmt::format("{}/{}/{}", proc_, raw(pid), file)).value_or("");
}

// Must match has_selected_name in bpf/core/lifecycle.bpf.h.
bool ProcessList::has_any_name(const Entry& entry, const std::vector<std::string>& names) const {
    if (names.empty()) return false;
    std::error_code unreadable;
    const std::string file =
        std::filesystem::read_symlink(fmt::format("{}/{}/exe", proc_, raw(entry.pid)), unreadable).filename();
    const std::string program = std::string(without_deleted_mark(file)).substr(0, kCommBytes);
    return std::ranges::any_of(names, [&](const std::string& name) {
        const std::string kept = name.substr(0, kCommBytes);
        return kept == entry.comm || (!program.empty() && kept == program);
    });
}

std::vector<Pid> ProcessList::select(const ProcessQuery& query) const {
    const auto is_in_cgroup = [&](Pid pid) {
        return !query.cgroups.empty() &&
               std::ranges::any_of(parse_cgroups(text_of(pid, "cgroup")), [&](const auto& own) {
                   return std::ranges::any_of(query.cgroups,
                                              [&](const auto& wanted) { return lies_within(own, wanted); });
               });
    };
    std::set<Pid> chosen(query.pids.begin(), query.pids.end());
    for (const Entry& entry : entries_) {
        if (query.all || has_any_name(entry, query.comms) || is_in_cgroup(entry.pid)) chosen.insert(entry.pid);
    }
    for (std::size_t before = 0; query.tree && std::exchange(before, chosen.size()) < chosen.size();) {
        for (const Entry& entry : entries_) {
            if (chosen.contains(entry.parent)) chosen.insert(entry.pid);
        }
    }
    std::vector<Pid> pids;
    for (const Entry& entry : entries_) {
        if (chosen.contains(entry.pid) && entry.pid != Pid{getpid()}) pids.push_back(entry.pid);
    }
    return pids;
}

template <typename Matches>
std::vector<CgroupMembership> ProcessList::find_cgroups(Matches matches) const {
    std::set<std::pair<std::string, std::string>> occupied;
    for (const Entry& entry : entries_) {
        for (const auto& own : parse_cgroups(text_of(entry.pid, "cgroup"))) occupied.emplace(own.controllers, own.path);
    }
    Labeller labeller(roots_);
    std::vector<CgroupMembership> found;
    for (const auto& [controllers, path] : occupied) {
        CgroupMembership cgroup{.controllers = controllers};
        bool is_found = std::ranges::any_of(found, [inner = CgroupMembership{controllers, path}](const auto& outer) {
            return lies_within(inner, outer);
        });
        for_each_part(path, '/', [&](std::string_view part) {
            if (is_found || part.empty()) return;
            cgroup.path.append("/").append(part);
            is_found = matches(labeller.labels_of({cgroup}, now()), part);
            if (is_found) found.push_back(cgroup);
        });
    }
    return found;
}

std::vector<CgroupMembership> ProcessList::cgroups_of_unit(const std::string& name) const {
    const bool has_suffix = name.ends_with(".service") || name.ends_with(".scope") || name.ends_with(".slice");
    return find_cgroups(
        [unit = has_suffix ? name : name + ".service"](const Labels&, std::string_view part) { return part == unit; });
}

std::vector<CgroupMembership> ProcessList::cgroups_of_container(const std::string& name) const {
    // A name such as `cafe` or `db01` may also be the start of another container's id.
    auto named = find_cgroups([&](const Labels& labels, std::string_view /*part*/) {
        return !labels.container.empty() && ('/' + labels.container + '/').find('/' + name + '/') != std::string::npos;
    });
    if (!named.empty()) return named;
    return find_cgroups([&](const Labels& labels, std::string_view part) {
        return !labels.container.empty() && has_container_id(part, name);
    });
}

}  // namespace heaptap
