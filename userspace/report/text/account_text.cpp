#include "report/text/account_text.h"

#include <fmt/format.h>

#include <span>

#include "base/text.h"
#include "callers/frame_names.h"
#include "report/text/findings_text.h"
#include "report/text/text_table.h"
#include "report/words/wording.h"

namespace heaptap {
namespace {

constexpr std::size_t kServicesListed = 5;
constexpr std::size_t kAccountNameWidth = 60;

struct AccountSums {
    double growth = 0;  // of all but the page cache
    double kept = 0;    // unreclaimable bytes
    double reclaimable = 0;
};

AccountSums sums_of(const Account& account) {
    AccountSums sums;
    for (const AccountPart& part : account.parts) {
        (part.reclaimable ? sums.reclaimable : sums.kept) += static_cast<double>(part.bytes);
        if (part.kind != MemoryKind::Files) sums.growth += part.growth_bytes_per_second.value_or(0);
    }
    return sums;
}

std::vector<AccountPart> largest_first(std::vector<AccountPart> parts) {
    std::ranges::stable_sort(parts, std::greater(), &AccountPart::bytes);
    return parts;
}

std::string growth_cell(std::optional<double> growth) { return growth > 0 ? rate_text(*growth) : ""; }

std::string services_text(std::span<const Account> accounts) {
    std::vector<const Account*> ranked;
    for (const Account& account : accounts) ranked.push_back(&account);
    std::ranges::stable_sort(ranked, std::greater(), [](const Account* account) {
        const AccountSums sums = sums_of(*account);
        return std::pair(sums.growth, sums.kept);
    });
    ranked.resize(std::min(ranked.size(), kServicesListed));
    TextTable table{TextTable::kRight, TextTable::kRight, TextTable::kLeft};
    for (const Account* account : ranked) {
        const AccountSums sums = sums_of(*account);
        table.add({size_text(sums.kept), growth_cell(sums.growth), printable(account->cgroup.value_or(""))});
    }
    return fmt::format("\nOf {}, these grow or keep most; `heaptap explain --cgroup PATH` looks closer\n{}",
                       counted(accounts.size(), "service"), table.text("  "));
}

}  // namespace

std::vector<Account> selected_accounts(const Snapshot& snapshot) {
    return snapshot.accounts.empty() || !snapshot.accounts.front().cgroup ? std::vector<Account>() : snapshot.accounts;
}

std::string account_text(const Account& account) {
    std::vector<std::string> parts;
    Bytes rest = 0;
    for (const AccountPart& part : largest_first(account.parts)) {
        if (part.bytes < account.charged_bytes / 100) {
            rest += part.bytes;
        } else {
            parts.push_back(
                fmt::format("{} {}", size_text(part.bytes),
                            part.use == uses::kProcesses ? std::string(kind_text(part.kind)) : printable(part.use)));
        }
    }
    if (rest > 0) parts.push_back(size_text(rest) + " other");
    const double reclaimable = sums_of(account).reclaimable;
    return fmt::format("{} is charged {}{} = {}.{}",
                       printable(abbreviate(account.cgroup.value_or(""), kAccountNameWidth)),
                       size_text(account.charged_bytes),
                       account.limit_bytes ? " of " + size_text(account.limit_bytes) : "", fmt::join(parts, " + "),
                       reclaimable > 0 ? fmt::format(" The kernel can reclaim {}.", size_text(reclaimable)) : "");
}

std::string host_report(const Snapshot& snapshot) {
    if (snapshot.accounts.empty() || snapshot.accounts.front().cgroup) return "";
    const Account& host = snapshot.accounts.front();
    TextTable table{TextTable::kRight, TextTable::kRight, TextTable::kLeft};
    for (const AccountPart& part : largest_first(host.parts)) {
        table.add({size_text(part.bytes), growth_cell(part.growth_bytes_per_second),
                   printable(part.use) + (part.reclaimable ? ", which the kernel can take back" : "")});
    }
    std::string text = fmt::format("The host uses {} of {}\n{}", size_text(host.charged_bytes),
                                   size_text(host.limit_bytes), table.text("  "));
    std::vector<std::string> caches;
    for (const BlockGroup& cache : host.slab_caches)
        caches.push_back(printable(cache.label) + " " + size_text(cache.bytes));
    if (!caches.empty()) text += fmt::format("Largest slabs: {}\n", fmt::join(caches, ", "));
    if (snapshot.accounts.size() > 1) text += services_text(std::span(snapshot.accounts).subspan(1));
    return text + '\n';
}

}  // namespace heaptap
