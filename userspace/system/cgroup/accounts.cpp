// The counters are those of Documentation/admin-guide/cgroup-v2.rst, cgroup-v1/memory.rst and filesystems/proc.rst.
#include "system/cgroup/accounts.h"

#include <sstream>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kSlabCachesListed = 5;

Bytes less_by(Bytes whole, Bytes part) { return whole - std::min(whole, part); }

struct Charges {
    Bytes anonymous = 0;
    Bytes cached = 0;  // with shared memory
    Bytes shared = 0;
    std::vector<std::pair<const char*, Bytes>> kernel;
};

// The kernel counts in batches, so the parts can be a little more than the whole.
void split(Account& account, const Charges& charges) {
    std::vector<AccountPart>& parts = account.parts;
    parts = {{MemoryKind::Mapping, uses::kProcesses, charges.anonymous},
             {MemoryKind::Shared, uses::kShared, charges.shared},
             {MemoryKind::Files, uses::kPageCache, less_by(charges.cached, charges.shared), true}};
    for (const auto& [use, bytes] : charges.kernel)
        parts.push_back({MemoryKind::Kernel, use, bytes, std::string_view(use) == uses::kReclaimableSlabs});
    Bytes sum = 0;
    for (const AccountPart& part : parts) sum += part.bytes;
    account.charged_bytes = std::max(account.charged_bytes, sum);
    parts.push_back({MemoryKind::Kernel, uses::kOther, account.charged_bytes - sum});
}

}  // namespace

std::optional<Account> account_of(const MemoryCgroup& cgroup, Bytes machine_bytes) {
    const std::optional<Bytes> charge = cgroup.charge();
    if (!charge) return std::nullopt;
    Account account{cgroup.path(), *charge, cgroup.hard_limit(), cgroup.oom_kills()};
    if (account.limit_bytes >= machine_bytes) account.limit_bytes.reset();
    const Counters stat = cgroup.stat();
    if (cgroup.is_unified()) {
        split(account, {stat["anon"],
                        stat["file"],
                        stat["shmem"],
                        {{uses::kSockets, stat["sock"]},
                         {uses::kReclaimableSlabs, stat["slab_reclaimable"]},
                         {uses::kSlabs, stat["slab_unreclaimable"]},
                         {uses::kPageTables, stat["pagetables"]},
                         {uses::kKernelStacks, stat["kernel_stack"]}}});
    } else {
        // Version 1 has one figure for the kernel's memory, and counts sockets apart, if at all.
        split(account, {stat["total_rss"], stat["total_cache"], stat["total_shmem"]});
    }
    return account;
}

std::optional<Account> read_account(const std::string& path) {
    const std::optional<MemoryCgroup> cgroup = MemoryCgroup::at(path);
    return cgroup ? account_of(*cgroup, machine_bytes()) : std::nullopt;
}

std::optional<Account> read_account_of(Pid pid) {
    for (const auto& [controllers, path] : read_cgroups(pid)) {
        if ((!controllers.empty() && controllers != "memory") || path == "/" || path.starts_with("/..")) continue;
        if (auto account = read_account(path)) return account;
    }
    return std::nullopt;
}

Account host_account_from(std::string_view meminfo, std::string_view slabinfo) {
    const Counters info(meminfo, 1024);
    Account account{.charged_bytes = less_by(info["MemTotal:"], info["MemFree:"]), .limit_bytes = info["MemTotal:"]};
    split(account, {info["AnonPages:"],
                    info["Cached:"] + info["Buffers:"],
                    info["Shmem:"],
                    {{uses::kReclaimableSlabs, info["SReclaimable:"]},
                     {uses::kSlabs, info["SUnreclaim:"]},
                     {uses::kPageTables, info["PageTables:"]},
                     {uses::kKernelStacks, info["KernelStack:"]},
                     {uses::kHugePages, info["Hugetlb:"]}}});
    for_each_part(slabinfo, '\n', [&](std::string_view line) {
        BlockGroup cache;
        Bytes objects = 0;
        if (std::istringstream(std::string(line)) >> cache.label >> cache.blocks >> objects >> cache.bytes) {
            cache.bytes *= objects;
            account.slab_caches.push_back(std::move(cache));
        }
    });
    std::ranges::stable_sort(account.slab_caches, std::greater(), &BlockGroup::bytes);
    account.slab_caches.resize(std::min(account.slab_caches.size(), kSlabCachesListed));
    return account;
}

Account read_host_account() {
    constexpr std::size_t kMaxSlabinfoBytes = 1 << 20;
    return host_account_from(read_file_start("/proc/meminfo").value_or(""),
                             read_file_start("/proc/slabinfo", kMaxSlabinfoBytes).value_or(""));
}

}  // namespace heaptap
