#include "trace/tracer/room_fit.h"

#include "base/units.h"
#include "system/cgroup/own_room.h"
#include "system/process/descriptors.h"
#include "system/service/selection.h"
#include "trace/kernel/event_queue.h"
#include "trace/tracer/trace_policy.h"

namespace heaptap {
namespace {

constexpr std::size_t kSampledBufferBytes = 2 << 20;
constexpr std::size_t kExactBufferBytes = 4 << 20;
constexpr std::size_t kLeastBufferBytes = 256 << 10;
constexpr std::uint32_t kPreallocatedBlocks = 1 << 17;
constexpr std::uint32_t kLeastBlocks = 1 << 16;
// While loading, libbpf holds two copies of the kernel's BTF. Later, unwind tables and helper processes use as much.
constexpr Bytes kWorkingBytes = Bytes{24} << 20U;
// A verdict matters more than stacks, so `explain` traces only if this much is left for its looks.
constexpr Bytes kBytesForLooks = Bytes{32} << 20U;

void require_room(const OwnRoom& room, Bytes bytes) {
    if (room.limit.room() >= bytes) return;
    throw CannotTrace(fmt::format("tracing needs at least {} of memory, and {}",
                                  format_bytes(static_cast<double>(bytes)), room.shortage()));
}

// With a tracer, `explain` examines only traced processes. So refuse to trace unless the descriptors suffice for all.
void require_descriptors(const TracerConfig& config) {
    constexpr std::size_t kForPrograms = 96;
    constexpr std::size_t kForEachCpu = 4;
    constexpr std::size_t kForEachTrace = 4;
    constexpr std::size_t kLeftFree = 64;
    std::size_t needed = kForPrograms + kForEachCpu * std::thread::hardware_concurrency();
    if (config.explain) {
        const Selector& selector = config.selector;
        ProcessQuery query{.pids = selector.pids, .comms = selector.comms, .all = selector.all, .tree = selector.tree};
        for (const std::string& path : selector.cgroups) query.cgroups.push_back({.path = path});
        const std::size_t count = std::min(ProcessList().select(query).size(), TracePolicy::kMaxExplained);
        needed += kLeftFree + kForEachTrace * count;
    }
    raise_descriptor_limit();
    if (!has_spare_descriptors(needed)) throw CannotTrace(descriptor_shortage());
}

}  // namespace

KernelShare fit_into_room(TracerConfig& config) {
    TraceOptions& tracing = config.tracing;
    const std::optional<OwnRoom> room = read_own_room();
    const Bytes besides = kReserveWithBpfBytes + kWorkingBytes + (config.explain ? kBytesForLooks : 0);
    if (room) require_room(*room, besides);
    require_descriptors(config);

    KernelShare share{.features = detect_features(),
                      .heap_buffer_bytes = tracing.exact && tracing.heap ? kExactBufferBytes : kSampledBufferBytes};
    if (!share.features.tables_grow && !tracing.exact && !tracing.max_blocks) tracing.max_blocks = kPreallocatedBlocks;
    share.programs = {.heap = tracing.heap,
                      .pages = tracing.may_follow_pages(),
                      .kernel_pages = tracing.may_follow_kernel(),
                      .block_capacity = tracing.block_capacity()};
    if (!room) return share;

    // Leave half of the room for the entries that tables allocate as they fill.
    const auto bytes = [&] {
        return table_bytes(share.features, share.programs) + EventQueue::buffer_bytes(share.heap_buffer_bytes);
    };
    std::uint32_t& blocks = share.programs.block_capacity;
    while ((blocks > kLeastBlocks || share.heap_buffer_bytes > kLeastBufferBytes) &&
           besides + 2 * bytes() > room->limit.room()) {
        if (blocks > kLeastBlocks) tracing.max_blocks = blocks = std::max(blocks / 2, kLeastBlocks);
        share.heap_buffer_bytes = std::max(share.heap_buffer_bytes / 2, kLeastBufferBytes);
    }
    require_room(*room, besides + bytes());
    return share;
}

}  // namespace heaptap
