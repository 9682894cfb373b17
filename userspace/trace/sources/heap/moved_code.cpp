#include "trace/sources/heap/moved_code.h"

#include <fcntl.h>
#include <bit>

#include "system/arch/cpu.h"
#include "system/process/mappings.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

struct BreakpointSite {
    std::uint64_t address = 0;
    const Probe* probe = nullptr;
    const TextRegion* region = nullptr;
};

/// The sites of all probe sets, since a forked child inherits whichever its parent got.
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

/// Writes only if the bytes match the file's, apart from breakpoints. Returns false if the write is refused.
bool restore_instruction(const Fd& memory, const Breakpoint& site) {
    using Code = std::array<CodeUnit, sizeof(Breakpoint::code) / sizeof(CodeUnit)>;
    const auto original = std::bit_cast<Code>(site.code);
    Code found{};
    const auto place = static_cast<off_t>(site.address);
    if (pread(memory.get(), found.data(), sizeof found, place) != sizeof found) return true;
    const auto same_or_breakpoint = [](CodeUnit unit, CodeUnit expected) {
        return unit == expected || unit == kBreakpoint;
    };
    if (found[0] == original[0] || !std::ranges::equal(found, original, same_or_breakpoint)) return true;
    return pwrite(memory.get(), original.data(), sizeof(CodeUnit), place) == sizeof(CodeUnit);
}

}  // namespace

bool has_moved(const MappedAllocator& allocator) {
    return std::ranges::any_of(allocator.text, &TextRegion::moved) &&
           std::ranges::any_of(sites_of(allocator), [](const BreakpointSite& site) { return site.region->moved; });
}

code_guard guard_for(const CodeSummary& code) {
    std::vector<address_range> ranges;
    for (const MappedAllocator& allocator : code.allocators) {
        const std::vector<BreakpointSite> sites = sites_of(allocator);
        if (sites.empty()) continue;
        const auto [first, last] = std::ranges::minmax(sites, {}, &BreakpointSite::address);
        ranges.push_back({.start = first.address, .end = last.address + 1});
    }
    // Past the limit, merge the two nearest ranges. That may stop a process needlessly, but never misses a move.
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

std::vector<Breakpoint> breakpoints_of(const CodeSummary& code) {
    std::vector<Breakpoint> breakpoints;
    std::set<std::uint64_t> seen;
    for (const MappedAllocator& allocator : code.allocators) {
        for (const BreakpointSite& site : sites_of(allocator)) {
            if (seen.insert(site.address).second)
                breakpoints.push_back({site.address, site.region->inode, site.probe->code, raw(allocator.plan->kind)});
        }
    }
    return breakpoints;
}

std::vector<Breakpoint> copied_breakpoints(Pid thread, std::vector<Breakpoint> breakpoints) {
    const std::vector<Mapping> mappings = read_mappings(thread).value_or(std::vector<Mapping>());
    std::erase_if(breakpoints, [&](const Breakpoint& each) {
        const auto mapping = std::ranges::upper_bound(mappings, each.address, {}, &Mapping::end);
        return mapping == mappings.end() || mapping->start > each.address || mapping->inode == each.inode;
    });
    return breakpoints;
}

bool restore_code(Pid thread, const std::vector<Breakpoint>& copies) {
    const Fd memory(open(proc_path(thread, "mem").c_str(), O_RDWR | O_CLOEXEC));
    return std::ranges::all_of(copies, [&](const Breakpoint& each) { return restore_instruction(memory, each); });
}

}  // namespace heaptap
