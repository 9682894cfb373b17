#include "trace/kernel/breakpoint_table.h"

#include <bpf/bpf.h>

#include "base/error.h"
#include "trace/kernel/table.h"

namespace heaptap {
namespace {

constexpr std::size_t kBreakpointsInChunk = 60;
constexpr std::uint32_t kMaxBreakpointChunks = 32768;

struct BreakpointChunkKey {
    std::uint32_t slot;
    std::uint32_t index;
};

/// A chunk that is not full is the last of its slot.
struct BreakpointChunk {
    std::uint64_t count;
    std::array<Breakpoint, kBreakpointsInChunk> items;
};

using BreakpointChunks = Table<BreakpointChunkKey, BreakpointChunk>;

}  // namespace

Fd BreakpointTable::create() {
    const bpf_map_create_opts options{.sz = sizeof options, .map_flags = BPF_F_NO_PREALLOC};
    Fd map(bpf_map_create(BPF_MAP_TYPE_HASH, "breakpoints", sizeof(BreakpointChunkKey), sizeof(BreakpointChunk),
                          kMaxBreakpointChunks, &options));
    if (!map) throw Error("cannot make the table of breakpoints: {}", errno_text());
    return map;
}

bool BreakpointTable::put(std::uint32_t slot, std::span<const Breakpoint> breakpoints) const {
    for (std::uint32_t index = 0;; index++) {
        BreakpointChunk chunk{.count = std::min(breakpoints.size(), kBreakpointsInChunk)};
        std::ranges::copy(breakpoints.first(chunk.count), chunk.items.begin());
        if (!BreakpointChunks(map_).put({slot, index}, chunk)) return false;
        if (chunk.count < kBreakpointsInChunk) return true;
        breakpoints = breakpoints.subspan(chunk.count);
    }
}

std::vector<Breakpoint> BreakpointTable::get(std::uint32_t slot) const {
    std::vector<Breakpoint> breakpoints;
    for (std::uint32_t index = 0; breakpoints.size() == index * kBreakpointsInChunk; index++) {
        const BreakpointChunk chunk = BreakpointChunks(map_).get({slot, index}).value_or(BreakpointChunk{});
        breakpoints.insert(breakpoints.end(), chunk.items.begin(), chunk.items.begin() + chunk.count);
    }
    return breakpoints;
}

}  // namespace heaptap
