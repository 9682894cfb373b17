#include "daemon/metrics/kernel_metrics.h"

#include <map>
#include <set>

#include "callers/callers.h"
#include "snapshot/snapshot_json.h"
#include "system/cgroup/accounts.h"

namespace heaptap {
namespace {

constexpr MetricName kCharge{"heaptap_cgroup_charged_bytes", "What the kernel charges to a cgroup, by kind and use."};
constexpr MetricName kCgroupLimit{"heaptap_cgroup_limit_bytes", "A cgroup's limit on memory."};
constexpr MetricName kCgroupKills{"heaptap_cgroup_oom_kills_total",
                                  "Processes of a cgroup that the OOM killer has ended."};
constexpr MetricName kKernelLive{"heaptap_kernel_live_bytes",
                                 "Pages that the kernel took for a function and still has."};

}  // namespace

void expose_accounts(const Snapshot& running, const MetricLimits& limits, Exposition& out) {
    std::set<Group> services;
    for (const Process& process : running.processes) {
        Group service = Group::of(process);
        service.comm.clear();
        if (process.state != ProcessState::Running || service == Group() || services.size() == limits.groups ||
            !services.insert(service).second)
            continue;
        const std::optional<Account> account = read_account_of(process.pid);
        if (!account) continue;
        const Label unit{"unit", service.unit};
        const Label container{"container", service.container};
        for (const AccountPart& part : account->parts)
            out.add(kCharge, static_cast<double>(part.bytes),
                    {unit, container, {"kind", kind_name(part.kind)}, {"use", part.use}});
        if (account->limit_bytes) out.add(kCgroupLimit, static_cast<double>(*account->limit_bytes), {unit, container});
        if (account->oom_kills) out.add(kCgroupKills, static_cast<double>(*account->oom_kills), {unit, container});
    }
}

void expose_kernel_sites(const Snapshot& running, const MetricLimits& limits, Exposition& out) {
    std::optional<CallerIndex> index;
    std::map<Group, std::map<std::string, double>> groups;
    for (const Process& process : running.processes) {
        if (!process.kernel || !process.tracing ||
            (groups.size() == limits.groups && !groups.contains(Group::of(process))))
            continue;
        if (!index) index.emplace(running);
        for (const PageCaller& caller : index->callers(*process.kernel))
            groups[Group::of(process)][label_value(caller.name)] += static_cast<double>(page_bytes(caller.sum));
    }
    for (const auto& [group, functions] : groups) {
        std::vector<std::pair<std::string, double>> ranked(functions.begin(), functions.end());
        std::ranges::stable_sort(ranked, std::greater(), &std::pair<std::string, double>::second);
        std::map<std::string_view, double> series;
        for (std::size_t rank = 0; rank < ranked.size(); rank++)
            series[rank < limits.findings ? std::string_view(ranked[rank].first) : kOther] += ranked[rank].second;
        for (const auto& [function, bytes] : series) out.add(kKernelLive, bytes, group, {{"function", function}});
    }
}

}  // namespace heaptap
