#include "explain/kernel_uses.h"

#include "callers/frame_names.h"
#include "callers/kernel_frames.h"
#include "callers/vote.h"

namespace heaptap {
namespace {

std::string refined_use(const Snapshot& snapshot, const PageSite& site) {
    const auto has = [&](NameParts parts) {
        return std::ranges::any_of(site.stack,
                                   [&](FrameId id) { return is_kernel_frame_with(snapshot.frame(id), parts); });
    };
    if (site.use == uses::kPageCache) {
        if (has({"shmem_"})) return uses::kShared;
        return has({"filemap_", "page_cache_", "pagecache_"}) || !has({"handle_mm_fault"}) ? uses::kPageCache
                                                                                           : uses::kProcesses;
    }
    if (has({"alloc_empty_file", "sock_alloc_inode", "sk_prot_alloc", "alloc_pipe_info", "create_pipe_files",
             "alloc_fdtable", "alloc_file_pseudo"}))
        return uses::kDescriptors;
    if (site.use != uses::kOther) return site.use.value_or(uses::kOther);
    if (has({"pipe_write"})) return uses::kPipes;
    if (has({"_sendmsg", "skb"})) return uses::kSockets;
    if (has({"slab", "kmalloc", "kmem_cache_alloc"})) return uses::kSlabs;
    return has({"pte_alloc", "pmd_alloc", "pud_alloc"}) ? uses::kPageTables : uses::kOther;
}

bool can_cause(const PageSite& site, const Finding& finding) {
    if (finding.kind == MemoryKind::Shared) return site.use == uses::kShared;
    if (finding.place == uses::kOther) return site.use != uses::kShared && site.use != uses::kPageCache;
    return site.use == finding.place || (site.use == uses::kDescriptors && finding.place == uses::kSlabs);
}

}  // namespace

void classify_kernel_sites(Snapshot& snapshot) {
    for (Process& process : snapshot.processes) {
        if (!process.kernel) continue;
        for (PageSite& site : process.kernel->sites) site.use = refined_use(snapshot, site);
        std::erase_if(process.kernel->sites, [](const PageSite& site) { return site.use == uses::kProcesses; });
    }
}

bool is_page_cache_upkeep(const Snapshot& snapshot, const PageSite& site) {
    return std::ranges::any_of(site.stack, [&](FrameId id) {
        return is_kernel_frame_with(snapshot.frame(id), {"buffer_head", "filemap_", "page_cache_", "write_begin"});
    });
}

KernelCause kernel_cause_in(const Snapshot& snapshot, CallerIndex& callers, const Process& process,
                            const Finding& finding) {
    if (!process.kernel) return {};
    std::vector<Vote> votes;
    for (const PageSite& site : process.kernel->sites)
        votes.push_back(
            {&site.stack, can_cause(site, finding) ? static_cast<double>(site.resident_bytes.value_or(0)) : 0});
    const std::optional<Election> election = elect(snapshot, callers, votes, Role::Toucher);
    if (!election) return {};
    return {&process.kernel->sites[election->winner], static_cast<Bytes>(election->weight / election->share),
            static_cast<Bytes>(election->weight)};
}

void name_by_kernel_cause(const Snapshot& snapshot, const KernelCause& cause, double gain, Finding& finding) {
    constexpr Bytes kSmallestPageBytes = 4096;
    const auto own = static_cast<double>(cause.own_bytes);
    if (cause.heaviest == nullptr || own < kMinShareOfGain * gain) return;
    const PageSite& site = *cause.heaviest;
    const double share = own / std::max(gain, static_cast<double>(cause.bytes));
    finding.stack = site.stack;
    finding.thread = site.thread;
    finding.stack_role = finding.kind == MemoryKind::Kernel ? StackRole::Caused : StackRole::Filled;
    finding.confidence = confidence_in(share, cause.own_bytes / kSmallestPageBytes);
    if (!finding.facts) return;
    finding.facts->first_file = site.file;
    if (finding.kind == MemoryKind::Kernel) finding.facts->kernel_callers = kernel_callers(snapshot, site.stack, 3);
}

}  // namespace heaptap
