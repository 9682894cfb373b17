#include "explain/account_watch.h"

#include <set>

#include "explain/account_findings.h"
#include "explain/judge.h"
#include "growth/fit.h"
#include "growth/series.h"
#include "system/cgroup/accounts.h"
#include "system/cgroup/cgroups.h"
#include "system/service/selection.h"

namespace heaptap {
namespace {

constexpr Duration kAccountInterval = std::chrono::milliseconds(450);
constexpr int kRestPerReading = 20;
// A cgroup is charged in batches of 256 KiB for each CPU.
constexpr double kMinGainOfPart = 1 << 20;

bool lies_in(const std::string& cgroup, const std::string& outer) {
    return outer == "/" || (cgroup + '/').starts_with(outer + '/');
}

}  // namespace

AccountWatch::AccountWatch(const std::vector<std::string>& cgroups, bool with_host) {
    std::set<std::string> known;
    const auto add = [&](std::optional<Account> account) {
        if (account && known.size() < kMaxServices && known.insert(*account->cgroup).second)
            watched_.push_back({std::move(*account)});
    };
    if (with_host) {
        watched_.push_back({read_host_account()});
        for (const Pid pid : ProcessList().select({.all = true})) add(read_account_of(pid));
    }
    for (const std::string& cgroup : cgroups) add(read_account(cgroup));
}

void AccountWatch::read() {
    const Instant start = now();
    if (start < next_) return;
    for (auto& [latest, histories] : watched_) {
        std::optional<Account> account = latest.cgroup ? read_account(*latest.cgroup) : read_host_account();
        if (!account) continue;
        latest = std::move(*account);
        for (const AccountPart& part : latest.parts)
            append(histories[part.use], {seconds(now() - start_), static_cast<double>(part.bytes)}, kMaxReadingsOfPart);
    }
    next_ = start + std::max(kAccountInterval, kRestPerReading * (now() - start));
}

bool AccountWatch::may_rise_in_kernel() const {
    const auto rises = [](const auto& part) {
        return part.first != uses::kProcesses && may_be_rising(part.second, kMinGainOfPart);
    };
    return std::ranges::any_of(watched_,
                               [&](const Watched& each) { return std::ranges::any_of(each.histories, rises); });
}

void AccountWatch::describe(Snapshot& snapshot) const {
    for (const auto& [latest, histories] : watched_) {
        Account& account = snapshot.accounts.emplace_back(latest);
        std::erase_if(account.parts, [](const AccountPart& part) { return part.bytes == 0; });
        for (AccountPart& part : account.parts) {
            if (histories.contains(part.use)) part.history = histories.at(part.use);
        }
    }
}

void judge_accounts(Snapshot& snapshot) {
    for (Account& account : snapshot.accounts) {
        for (AccountPart& part : account.parts) {
            if (const std::optional<Fit> fit = fit_growth(std::exchange(part.history, {})))
                part.growth_bytes_per_second = fit->rises() && fit->gain() >= kMinGainOfPart ? fit->rate.value : 0;
        }
    }
}

std::vector<std::string> cgroup_paths_of(const Process& process) {
    std::set<std::string> paths;
    for (const CgroupMembership& membership : read_cgroups(process.pid)) paths.insert(membership.path);
    return {paths.begin(), paths.end()};
}

void add_findings_of_accounts(Snapshot& snapshot, CallerIndex& callers,
                              const std::function<std::vector<std::string>(const Process&)>& cgroups_of) {
    const auto is_of_host = [](const Account& account) { return !account.cgroup; };
    if (std::ranges::any_of(snapshot.accounts, is_of_host)) return;
    for (Account& account : snapshot.accounts) {
        const auto encloses = [&](const Account& other) {
            return &other != &account && lies_in(*account.cgroup, *other.cgroup);
        };
        if (std::ranges::any_of(snapshot.accounts, encloses)) continue;
        const auto is_charged = [&](const std::string& path) { return lies_in(path, *account.cgroup); };
        std::vector<Process*> members;
        for (Process& process : snapshot.processes) {
            if (process.state == ProcessState::Running &&
                (snapshot.accounts.size() == 1 || std::ranges::any_of(cgroups_of(process), is_charged)))
                members.push_back(&process);
        }
        add_account_findings(snapshot, callers, account, members);
    }
}

}  // namespace heaptap
