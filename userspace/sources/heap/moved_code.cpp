#include "sources/heap/moved_code.h"

#include <fcntl.h>
#include <bit>
#include <csignal>
#include <thread>

#include "arch/cpu.h"

namespace heaptap {
namespace {

struct BreakpointSite {
    std::uint64_t address = 0;
    const Probe* probe = nullptr;
    const TextRegion* region = nullptr;
};

/// Of both ways to probe it, since a forked child has inherited whichever its parent got.
std::vector<BreakpointSite> sites_of(const MappedAllocator& allocator) {
    std::vector<BreakpointSite> sites;
    const ProbePlan& plan = *allocator.plan;
    for (const ProbeSet* set : {&plan.with_return_probes, &plan.without_return_probes,
                                &plan.slow_path_with_return_probes, &plan.slow_path_without_return_probes}) {
        for (const Probe& probe : set->probes) {
            for (const TextRegion& region : allocator.text) {
                if (const auto address = region.address_of(probe.file_offset))
                    sites.push_back({*address, &probe, &region});
            }
        }
    }
    return sites;
}

void await_stop(Pid thread) {
    const Instant deadline = now() + std::chrono::seconds(30);
    for (auto status = read_status(thread); status && !status->stopped && now() < deadline;
         status = read_status(thread))
        std::this_thread::sleep_for(std::chrono::microseconds(100));
}

bool is_original(const std::vector<Mapping>& mappings, const BreakpointSite& site) {
    const auto mapping = std::ranges::upper_bound(mappings, site.address, {}, &Mapping::end);
    return mapping != mappings.end() && mapping->inode == site.region->inode;
}

/// Writes only where the bytes are those of the file, but for breakpoints. Returns false if the write is refused.
bool restore_instruction(const Fd& memory, const BreakpointSite& site) {
    using Code = std::array<CodeUnit, sizeof(Probe::code) / sizeof(CodeUnit)>;
    const auto original = std::bit_cast<Code>(site.probe->code);
    Code found{};
    const auto place = static_cast<off_t>(site.address);
    if (pread(memory.get(), found.data(), sizeof found, place) != sizeof found) return true;
    const auto same_or_breakpoint = [](CodeUnit unit, CodeUnit expected) {
        return unit == expected || unit == kBreakpoint;
    };
    if (found[0] == original[0] || !std::ranges::equal(found, original, same_or_breakpoint)) return true;
    return pwrite(memory.get(), original.data(), sizeof(CodeUnit), place) == sizeof(CodeUnit);
}

bool restore_copies(Pid thread, const std::vector<MappedAllocator>& allocators) {
    const std::vector<Mapping> mappings = read_mappings(thread).value_or(std::vector<Mapping>());
    const Fd memory(open(proc_path(thread, "mem").c_str(), O_RDWR | O_CLOEXEC));
    for (const MappedAllocator& allocator : allocators) {
        for (const BreakpointSite& site : sites_of(allocator)) {
            if (!is_original(mappings, site) && !restore_instruction(memory, site)) return false;
        }
    }
    return true;
}

}  // namespace

bool has_moved(const MappedAllocator& allocator) {
    return std::ranges::any_of(allocator.text, &TextRegion::moved) &&
           std::ranges::any_of(sites_of(allocator), [](const BreakpointSite& site) { return site.region->moved; });
}

code_guard guard_for(const CodeSurvey& code) {
    std::vector<address_range> ranges;
    for (const MappedAllocator& allocator : code.allocators) {
        const std::vector<BreakpointSite> sites = sites_of(allocator);
        if (sites.empty()) continue;
        const auto [first, last] = std::ranges::minmax(sites, {}, &BreakpointSite::address);
        ranges.push_back({.start = first.address, .end = last.address + 1});
    }
    // Past the limit, the two nearest become one. That may stop a process needlessly, but never misses one.
    std::ranges::sort(ranges, {}, &address_range::start);
    while (ranges.size() > MAX_GUARDED_RANGES) {
        const auto distance = [&](std::size_t index) { return ranges[index + 1].start - ranges[index].start; };
        std::size_t nearest = 0;
        for (std::size_t index = 1; index + 1 < ranges.size(); index++)
            nearest = distance(index) < distance(nearest) ? index : nearest;
        ranges[nearest].end = std::max(ranges[nearest].end, ranges[nearest + 1].end);
        ranges.erase(ranges.begin() + static_cast<std::ptrdiff_t>(nearest) + 1);
    }
    code_guard guard{};
    std::ranges::copy(ranges, std::begin(guard.ranges));
    return guard;
}

void release_mover(Proc& proc, Pid pid, Pid thread, const CodeSurvey& code) {
    const auto repair = [pid, thread, allocators = code.allocators, ptracer = proc.ptracer()] {
        await_stop(thread);
        if (!restore_copies(thread, allocators)) ptracer->run(thread, [=] { restore_copies(thread, allocators); });
        kill(raw(pid), SIGCONT);
    };
    proc.errands().run(pid, repair, Errands::Urgency::Vital);
}

}  // namespace heaptap
