// The counters are those of Documentation/admin-guide/cgroup-v2.rst, cgroup-v1/memory.rst and filesystems/proc.rst.
#include "system/cgroup/accounts.h"

#include <fmt/core.h>

#include <sstream>

#include "system/cgroup/cgroups.h"
#include "system/process/page_map.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kSlabCachesListed = 5;

Bytes less_by(Bytes whole, Bytes part) { return whole - std::min(whole, part); }

/// Lines of a name and a number.
class Counters {
  public:
    explicit Counters(std::string_view text, Bytes unit = 1) {
        for_each_part(text, '\n', [&](std::string_view line) {
            std::string name;
            if (Bytes value = 0; std::istringstream(std::string(line)) >> name >> value) values_[name] = value * unit;
        });
    }
    Bytes operator[](const std::string& name) const { return values_.contains(name) ? values_.at(name) : 0; }

  private:
    std::map<std::string, Bytes> values_;
};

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

Bytes machine_bytes() { return static_cast<Bytes>(sysconf(_SC_PHYS_PAGES)) * system_page_bytes(); }

}  // namespace

std::optional<Account> account_in(const std::string& folder, const std::string& cgroup, Bytes machine_bytes) {
    const auto number = [&](const char* file, std::string_view label = "") {
        return read_number(folder + "/memory." + file, label);
    };
    const Counters stat(read_file_start(folder + "/memory.stat").value_or(""));
    Account account;
    if (const auto charge = number("current")) {
        account = {cgroup, *charge, number("max"), number("events", "oom_kill ")};
        split(account, {stat["anon"],
                        stat["file"],
                        stat["shmem"],
                        {{uses::kSockets, stat["sock"]},
                         {uses::kReclaimableSlabs, stat["slab_reclaimable"]},
                         {uses::kSlabs, stat["slab_unreclaimable"]},
                         {uses::kPageTables, stat["pagetables"]},
                         {uses::kKernelStacks, stat["kernel_stack"]}}});
    } else if (const auto usage = number("usage_in_bytes")) {
        // Version 1 has one figure for the kernel's memory, and counts sockets apart, if at all.
        account = {cgroup, *usage, number("limit_in_bytes"), number("oom_control", "oom_kill ")};
        split(account, {stat["total_rss"], stat["total_cache"], stat["total_shmem"]});
    } else {
        return std::nullopt;
    }
    if (account.limit_bytes >= machine_bytes) account.limit_bytes.reset();
    return account;
}

std::optional<Account> read_account(const std::string& cgroup) {
    for (const std::string& root : cgroup_roots()) {
        for (const char* mount : {"/sys/fs/cgroup", "/sys/fs/cgroup/memory"}) {
            if (auto account = account_in(fmt::format("{}{}{}", root, mount, cgroup), cgroup, machine_bytes()))
                return account;
        }
    }
    return std::nullopt;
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
