#include "explain/account_watch.h"

#include <set>

#include "analysis/account_findings.h"
#include "explain/accounts.h"
#include "process/cgroups.h"
#include "process/selection.h"

namespace heaptap {
namespace {

constexpr Duration kAccountInterval = std::chrono::milliseconds(450);
constexpr int kRestPerReading = 20;
// A cgroup is charged in batches of 256 KiB for each CPU.
constexpr double kMinGainOfPart = 1 << 20;

bool lies_in(const std::string& cgroup, const std::string& outer) {
    return outer == "/" || (cgroup + '/').starts_with(outer + '/');
}

std::vector<Process*> members_of(const Account& account, Snapshot& snapshot) {
    std::vector<Process*> members;
    const auto is_charged = [&](const CgroupMembership& each) { return lies_in(each.path, *account.cgroup); };
    for (Process& process : snapshot.processes) {
        if (process.state == ProcessState::Running &&
            (snapshot.accounts.size() == 1 || std::ranges::any_of(read_cgroups(process.pid), is_charged)))
            members.push_back(&process);
    }
    return members;
}

}  // namespace

AccountWatch::AccountWatch(const std::vector<std::string>& cgroups, bool with_host) : with_host_(with_host) {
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
    for (auto& [latest, curves] : watched_) {
        std::optional<Account> account = latest.cgroup ? read_account(*latest.cgroup) : read_host_account();
        if (!account) continue;
        latest = std::move(*account);
        std::map<std::string, double> levels;
        for (const AccountPart& part : latest.parts) levels[part.use] = static_cast<double>(part.bytes);
        curves.add(now(), levels);
    }
    next_ = start + std::max(kAccountInterval, kRestPerReading * (now() - start));
}

void AccountWatch::describe(Snapshot& snapshot) const {
    for (const auto& [latest, curves] : watched_) {
        Account account = latest;
        for (AccountPart& part : account.parts) {
            const Course course = curves.course(part.use);
            if (course.shape != Course::Shape::TooShort)
                part.growth_bytes_per_second = course.grows() && course.gain >= kMinGainOfPart ? course.rate : 0;
        }
        std::erase_if(account.parts, [](const AccountPart& part) { return part.bytes == 0; });
        snapshot.accounts.push_back(std::move(account));
    }
    for (Account& account : snapshot.accounts) {
        const auto encloses = [&](const Account& other) {
            return &other != &account && lies_in(*account.cgroup, *other.cgroup);
        };
        if (!with_host_ && std::ranges::none_of(snapshot.accounts, encloses))
            add_account_findings(snapshot, account, members_of(account, snapshot));
    }
}

}  // namespace heaptap
