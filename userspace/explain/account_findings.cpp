#include "explain/account_findings.h"

#include <map>

#include "explain/kernel_uses.h"

namespace heaptap {
namespace {

constexpr Bytes kMinBytesOfPart = 1 << 20;

double gain_of(const Process& process, std::optional<double> rate) {
    return rate.value_or(0) * process.watched_seconds.value_or(0);
}

/// Forked processes share pages, so their sizes give only the proportions of the split.
void split_by_processes(const std::vector<Process*>& members, Account& account) {
    std::map<MemoryKind, double> kinds;
    double total = 0;
    for (const Process* process : members) {
        for (const MemoryPart& part : process->resident_by_kind) {
            if (is_common(part.kind)) continue;
            kinds[part.kind] += static_cast<double>(part.bytes);
            total += static_cast<double>(part.bytes);
        }
    }
    const auto whole = std::ranges::find(account.parts, uses::kProcesses, &AccountPart::use);
    if (whole == account.parts.end() || total == 0) return;
    std::vector<AccountPart> shares;
    shares.reserve(kinds.size());
    for (const auto& [kind, bytes] : kinds)
        shares.push_back(
            {kind, uses::kProcesses, static_cast<Bytes>(static_cast<double>(whole->bytes) * bytes / total)});
    AccountPart& largest = *std::ranges::max_element(shares, {}, &AccountPart::bytes);
    Bytes rest = whole->bytes;
    for (const AccountPart& share : shares) rest -= &share == &largest ? 0 : share.bytes;
    largest.bytes = rest;
    largest.growth_bytes_per_second = whole->growth_bytes_per_second;
    account.parts.insert(account.parts.erase(whole), shares.begin(), shares.end());
}

/// The use under which an account counts a process's finding.
std::string charged_as(const Finding& finding, const std::map<std::string, AccountPart>& parts) {
    if (finding.kind == MemoryKind::Shared) return uses::kShared;
    if (finding.kind != MemoryKind::Kernel) return "";
    const std::string use = finding.place == uses::kDescriptors ? uses::kSlabs : finding.place.value_or("");
    return parts.contains(use) || use == uses::kSockets ? use : uses::kOther;
}

std::map<std::string, AccountPart> parts_beyond_findings(const Account& account, const std::vector<Process*>& members) {
    std::map<std::string, AccountPart> parts;
    for (const AccountPart& part : account.parts) parts.emplace(part.use, part);
    parts.erase(uses::kProcesses);
    std::map<std::pair<std::string, std::string>, std::pair<Bytes, double>> found;  // by use and place
    for (const Process* process : members) {
        for (const Finding& finding : process->findings) {
            auto& [bytes, growth] = found[{charged_as(finding, parts), finding.place.value_or("")}];
            const double own = finding.growth_bytes_per_second.value_or(0);
            bytes = is_common(finding.kind) ? std::max(bytes, finding.bytes) : bytes + finding.bytes;
            growth = is_common(finding.kind) ? std::max(growth, own) : growth + own;
        }
    }
    for (const auto& [key, figures] : found) {
        const auto part = parts.find(key.first);
        if (part == parts.end()) continue;
        part->second.bytes -= std::min(part->second.bytes, figures.first);
        // The account and the findings measure the same growth slightly differently, so ignore a small excess.
        if (auto& growth = part->second.growth_bytes_per_second)
            *growth = *growth > 1.5 * figures.second ? *growth - figures.second : 0;
    }
    return parts;
}

Finding finding_of(const AccountPart& part) {
    Finding finding{.kind = part.kind,
                    .bytes = part.bytes,
                    .growth_bytes_per_second = part.growth_bytes_per_second,
                    .place = part.use,
                    .facts = {{.form = FindingFacts::Form::Charge, .is_reclaimable = part.reclaimable}}};
    if (part.kind == MemoryKind::Files && part.growth_bytes_per_second > 0)
        finding.facts->cache_bytes_per_second = std::exchange(*finding.growth_bytes_per_second, 0);
    return finding;
}

/// Slabs that grow with the page cache are no leak. Decide by the stack if there is one, else by their growth rate.
bool follows_page_cache(const Snapshot& snapshot, const Account& account, const Finding& finding,
                        const KernelCause& cause) {
    constexpr double kMaxShareOfCache = 0.15;  // buffer heads of 1 KiB blocks take 11%
    const auto cache = std::ranges::find(account.parts, uses::kPageCache, &AccountPart::use);
    // cgroup v1 has one part for all of the kernel's memory.
    const bool is_split = std::ranges::count(account.parts, uses::kReclaimableSlabs, &AccountPart::use) != 0;
    if (finding.place != (is_split ? uses::kReclaimableSlabs : uses::kOther) || cache == account.parts.end())
        return false;
    if (cause.heaviest != nullptr) return is_page_cache_upkeep(snapshot, *cause.heaviest);
    return finding.growth_bytes_per_second <= kMaxShareOfCache * cache->growth_bytes_per_second.value_or(0);
}

void add_to_process(Process& process, Finding finding) {
    const auto rank = [](const Finding& each) {
        return std::pair(each.growth_bytes_per_second.value_or(0), each.bytes);
    };
    process.findings.insert(std::ranges::upper_bound(process.findings, rank(finding), std::greater(), rank),
                            std::move(finding));
}

}  // namespace

void name_outside_findings(Snapshot& snapshot, CallerIndex& callers) {
    for (Process& process : snapshot.processes) {
        // A stack from page faults takes precedence: only faults tell several growing pieces of shared memory apart.
        for (Finding& finding : process.findings) {
            const bool is_outside = finding.kind == MemoryKind::Shared || finding.kind == MemoryKind::Kernel;
            const double gain = gain_of(process, finding.growth_bytes_per_second);
            if (!is_outside || gain <= 0 || finding.stack) continue;
            KernelCause cause = kernel_cause_in(snapshot, callers, process, finding);
            if (cause.heaviest != nullptr || finding.place != uses::kSockets) {
                name_by_kernel_cause(snapshot, cause, gain, finding);
            } else {  // peers fill the sockets, so name the code that opened them
                name_by_kernel_cause(snapshot,
                                     kernel_cause_in(snapshot, callers, process,
                                                     {.kind = MemoryKind::Kernel, .place = uses::kDescriptors}),
                                     0, finding);
                if (finding.stack)
                    std::tie(finding.stack_role, finding.confidence) = std::pair(StackRole::Opened, Confidence::Medium);
            }
        }
    }
}

void add_account_findings(const Snapshot& snapshot, CallerIndex& callers, Account& account,
                          const std::vector<Process*>& members) {
    std::vector<Process*> examined = members;
    std::erase_if(examined,
                  [](const Process* process) { return !process->watched_seconds && process->findings.empty(); });
    if (examined.empty()) return;
    split_by_processes(members, account);
    for (const auto& [use, part] : parts_beyond_findings(account, members)) {
        if (part.bytes < kMinBytesOfPart && part.growth_bytes_per_second.value_or(0) == 0) continue;
        Finding finding = finding_of(part);
        Process* owner = std::ranges::max(examined, {}, &Process::rss_bytes);
        KernelCause most;
        for (Process* process : members) {
            const KernelCause cause = kernel_cause_in(snapshot, callers, *process, finding);
            if (cause.own_bytes <= most.own_bytes) continue;
            most = cause;
            if (std::ranges::count(examined, process) != 0) owner = process;
        }
        if (const double gain = gain_of(*owner, part.growth_bytes_per_second); gain > 0)
            name_by_kernel_cause(snapshot, most, gain, finding);
        if (finding.growth_bytes_per_second > 0 && follows_page_cache(snapshot, account, finding, most)) {
            finding.facts->is_cache_upkeep = true;
            finding.growth_bytes_per_second = 0;
        }
        add_to_process(*owner, std::move(finding));
    }
}

}  // namespace heaptap
