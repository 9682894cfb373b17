#include "trace/sources/heap/probe_switch.h"

#include <atomic>

namespace heaptap {
namespace {

static_assert(raw(Operation::Allocate) == PROBE_ALLOCATE && raw(Operation::AllocateInto) == PROBE_ALLOCATE_INTO &&
              raw(Operation::Reallocate) == PROBE_REALLOCATE && raw(Operation::Resize) == PROBE_RESIZE &&
              raw(Operation::Free) == PROBE_FREE && raw(Operation::Exit) == PROBE_EXIT);
static_assert(raw(kStackPointer) == NO_REGISTER);

// A page fault and a TLB flush, on placing and again on removal.
constexpr Duration kCostPerProbePlaced = std::chrono::microseconds(10);

std::uint8_t number_of(std::optional<Register> place) { return raw(place.value_or(kStackPointer)); }

}  // namespace

ProbeGroup make_probe_group(const ProbedFile& file, AllocatorKind kind, const std::vector<Probe>& probes,
                            std::uint32_t slot, std::uint32_t first_number, meter_kind meter) {
    ProbeGroup group{.file = file};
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
        cookie.slow_path = meter == METER_SLOW_PATH;
        cookie.leaf = probe.leaf || cookie.slow_path;
        group.sites.push_back({.file_offset = probe.file_offset, .cookie = cookie.bits});
    }
    return group;
}

ProbeSwitch::ProbeSwitch(const SourceContext& context, const TracedImage& subject, meter_kind kind)
    : MeteredSwitch(context, subject, kind),
      uprobes_(*context.uprobes),
      slot_(context.kernel.slots()[subject.slot]),
      pid_(subject.pid),
      kind_(kind),
      sessions_(context.kernel.features().probes == ProbeMechanism::Session),
      thread_(subject.live_thread) {}

void ProbeSwitch::add(ProbeGroup group) {
    const std::scoped_lock lock(mutex_);
    groups_.push_back(std::move(group));
}

void ProbeSwitch::set_thread(Pid thread) {
    const std::scoped_lock lock(mutex_);
    thread_ = thread;
}

int ProbeSwitch::place() {
    std::unique_lock lock(mutex_);
    if (!placed_) placed_ = {.set = uprobes_.new_set()};
    const LinkSet set = placed_->set;
    for (std::size_t index = 0; index < groups_.size(); index++) {
        const bool linked = index < placed_->threads.size();
        if (linked && placed_->threads[index] == thread_) continue;
        const ProbeGroup group = groups_[index];
        const ProbeTarget target{.pid = pid_, .thread = thread_, .file = group.file.fd};
        lock.unlock();
        // In a file that was overwritten, an offset may be the middle of an instruction.
        int error = ETXTBSY;
        if (!group.file.changed())
            error = linked ? uprobes_.follow_thread(set, target, group.sites) : uprobes_.link(set, target, group.sites);
        charge(kCostPerProbePlaced * group.sites.size());
        lock.lock();
        if (!placed_ || placed_->set != set) {
            uprobes_.unlink(set);  // `remove` may have come before the link
            return 0;
        }
        if (error != 0) return error;
        placed_->threads.resize(std::max(placed_->threads.size(), index + 1));
        placed_->threads[index] = target.thread;
    }
    return 0;
}

void ProbeSwitch::remove() {
    const std::scoped_lock lock(mutex_);
    if (placed_) uprobes_.unlink(placed_->set);
    placed_.reset();
}

LinkSet ProbeSwitch::lend_to(Pid child) {
    std::unique_lock lock(mutex_);
    std::vector<ProbeGroup> groups = groups_;
    lock.unlock();
    std::atomic_ref(slot_.vfork_linked) = 1;
    const LinkSet set = uprobes_.new_set();
    for (ProbeGroup& group : groups) {
        for (ProbeSite& site : group.sites) {
            probe_cookie cookie{site.cookie};
            cookie.vfork_child = 1;
            site.cookie = cookie.bits;
        }
        const ProbeTarget target{.pid = child, .thread = child, .file = group.file.fd};
        if (group.file.changed() || uprobes_.link(set, target, group.sites) != 0)
            std::atomic_ref(slot_.lost[LOSS_VFORK_CHILD])++;
    }
    return set;
}

void ProbeSwitch::set_window(std::uint32_t number) {
    if (number != 0 && kind_ == METER_HEAP) slot_.surcharge = 0;
    MeteredSwitch::set_window(number);
}

void ProbeSwitch::start_sampling() {
    std::uint32_t exact = 0;
    std::atomic_ref(slot_.interval).compare_exchange_strong(exact, kFirstSamplingInterval);
}

void ProbeSwitch::set_prices(const HitPrices& prices) {
    std::atomic_ref(slot_.emulated_ns) = prices.costs.emulated.count();
    slot_.stepped_ns = prices.costs.stepped.count();
    slot_.return_ns = prices.costs.return_trap.count();
    slot_.round_trip_ns = prices.costs.round_trip.count();
    // Another process's session link on the same function asks for the return trap whenever its pid filter fails.
    slot_.returns_always = !sessions_ || prices.shares_functions ? 1 : 0;
}

}  // namespace heaptap
