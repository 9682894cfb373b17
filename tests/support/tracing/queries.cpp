#include "support/tracing/queries.h"

#include <algorithm>
#include <functional>
#include <ostream>

#include "base/error.h"

namespace heaptap::test {
namespace {

const Process& only_process(const Snapshot& snapshot, std::string_view wanted,
                            const std::function<bool(const Process&)>& matches) {
    const auto count = std::ranges::count_if(snapshot.processes, matches);
    if (count == 1) return *std::ranges::find_if(snapshot.processes, matches);
    std::string all;
    for (const Process& process : snapshot.processes) {
        const std::string heap = process.heap ? fmt::format("{} sites", process.heap->sites.size())
                                              : process.untraced_reason.value_or("no heap");
        all += fmt::format("\n  {} {}{}: {}", raw(process.pid), process.comm, process.forked ? " (forked)" : "", heap);
    }
    throw Error("{} program images match {}, out of:{}", count, wanted, all);
}

}  // namespace

Counts& Counts::operator+=(const Counts& other) {
    allocations += other.allocations;
    allocated_bytes += other.allocated_bytes;
    live_blocks += other.live_blocks;
    live_bytes += other.live_bytes;
    return *this;
}

std::ostream& operator<<(std::ostream& out, const Counts& counts) {
    return out << fmt::format("{} allocations of {} bytes, {} live with {} bytes", counts.allocations,
                              counts.allocated_bytes, counts.live_blocks, counts.live_bytes);
}

std::vector<std::string> functions_in(const Snapshot& snapshot, const Stack& stack) {
    std::vector<std::string> names;
    for (const FrameId id : stack) names.push_back(snapshot.frame(id).function.value_or("?"));
    return names;
}

bool holds(const Snapshot& snapshot, const Stack& stack, std::string_view function) {
    return std::ranges::any_of(stack, [&](FrameId id) { return snapshot.frame(id).function == function; });
}

std::vector<const Site*> sites_holding(const Snapshot& snapshot, std::string_view function) {
    std::vector<const Site*> sites;
    for (const Process& process : snapshot.processes) {
        if (!process.heap) continue;
        for (const Site& site : process.heap->sites) {
            if (holds(snapshot, site.stack, function)) sites.push_back(&site);
        }
    }
    return sites;
}

Counts sum_over(const Snapshot& snapshot, std::string_view function) {
    Counts sum;
    for (const Site* site : sites_holding(snapshot, function)) sum += counts_of(*site);
    return sum;
}

Bytes share_of_peak(const Snapshot& snapshot, std::string_view function) {
    Bytes sum = 0;
    for (const Site* site : sites_holding(snapshot, function)) sum += site->bytes_at_peak.value();
    return sum;
}

const Process& process_holding(const Snapshot& snapshot, std::string_view function) {
    const auto has_function = [&](const Site& site) { return holds(snapshot, site.stack, function); };
    return only_process(snapshot, function, [&](const Process& process) {
        return process.heap && std::ranges::any_of(process.heap->sites, has_function);
    });
}

const Process& process_named(const Snapshot& snapshot, std::string_view comm) {
    constexpr std::size_t kCommLength = 15;
    return only_process(snapshot, comm, [&](const Process& process) {
        return process.comm == comm.substr(0, kCommLength) && !process.forked;
    });
}

const Heap& heap_of(const Process& process) {
    if (!process.heap) throw Error("{} has no heap: {}", process.comm, process.untraced_reason.value_or("no reason"));
    return *process.heap;
}

}  // namespace heaptap::test
