#include "tracer/probe_groups.h"

namespace heaptap {
namespace {

static_assert(raw(Operation::Allocate) == PROBE_ALLOCATE && raw(Operation::AllocateInto) == PROBE_ALLOCATE_INTO &&
              raw(Operation::Reallocate) == PROBE_REALLOCATE && raw(Operation::Resize) == PROBE_RESIZE &&
              raw(Operation::Free) == PROBE_FREE && raw(Operation::Exit) == PROBE_EXIT);
static_assert(raw(kStackPointer) == NO_REGISTER);

std::uint8_t number_of(std::optional<Register> place) { return raw(place.value_or(kStackPointer)); }

}  // namespace

ProbeGroup make_probe_group(SharedHandle file, AllocatorKind kind, const std::vector<Probe>& probes, std::uint32_t slot,
                            std::uint32_t first_number) {
    ProbeGroup group{.file = std::move(file)};
    for (const Probe& probe : probes) {
        probe_cookie cookie{};
        cookie.slot = slot;
        cookie.probe = first_number + group.sites.size();
        cookie.operation = raw(probe.operation);
        cookie.allocator = raw(kind);
        cookie.pointer = number_of(probe.pointer);
        cookie.size = number_of(probe.size);
        cookie.count = number_of(probe.count);
        cookie.stack_words = probe.stack_growth / 8;
        cookie.return_probe = probe.return_probe;
        cookie.emulated = probe.emulated;
        cookie.leaf = probe.leaf;
        group.sites.push_back({.file_offset = probe.file_offset, .cookie = cookie.bits});
    }
    return group;
}

}  // namespace heaptap
