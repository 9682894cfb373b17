#include "trace/kernel/kept_uprobes.h"

#include "base/error.h"
#include "trace/kernel/probe_links.h"
#include "trace/kernel/self_test.h"

namespace heaptap {

KeptUprobes::KeptUprobes(const Programs& programs) : programs_(programs) {
    auto first = std::make_shared<LinkKeeper>();
    const bool forbidden = secure_getenv("HEAPTAP_NO_RETURN_PROBES") != nullptr;
    return_probes_are_safe_ = !forbidden && !return_probes_kill_under_seccomp(*first, programs_);
    put_to_work(std::move(first));
}

void KeptUprobes::put_to_work(std::shared_ptr<LinkKeeper> keeper) {
    probe_stand_ins(*keeper, programs_, return_probes_are_safe_);
    const std::scoped_lock lock(mutex_);
    keeper_ = std::move(keeper);
}

std::shared_ptr<LinkKeeper> KeptUprobes::keeper() {
    const std::scoped_lock lock(mutex_);
    return keeper_;
}

std::optional<TrapCosts> KeptUprobes::measure_costs() {
    const auto current = keeper();
    if (!current) return std::nullopt;
    const TrapCosts costs = measure_trap_costs(programs_);
    return current->alive() ? std::optional(costs) : std::nullopt;  // without its probes, traps would seem free
}

int KeptUprobes::link(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) {
    const auto current = keeper();
    if (!current) return EPIPE;
    const bool main_thread_runs = target.thread == target.pid;
    if (main_thread_runs || programs_.features().probes != ProbeMechanism::PerfEvent) {
        const int error = link_probes(*current, programs_, set, target.pid, target.file, sites);
        if (error != 0 || main_thread_runs) return error;
    }
    return follow_thread(set, target, sites);
}

// A multi link runs its program in every thread, but places breakpoints only in the address space of the main thread,
// which has none once it has ended. A perf event places them through any thread.
int KeptUprobes::follow_thread(LinkSet set, const ProbeTarget& target, std::span<const ProbeSite> sites) {
    const auto current = keeper();
    if (!current) return EPIPE;
    if (programs_.features().probes == ProbeMechanism::PerfEvent)
        return link_probes(*current, programs_, set, target.thread, target.file, sites);
    const int unused_program = programs_.uprobe_program(LinkKind::Multi);
    return current->link(
        set, {.kind = LinkKind::Anchor, .program = unused_program, .file = target.file, .pid = target.thread}, sites);
}

void KeptUprobes::unlink(LinkSet set) {
    if (const auto current = keeper()) current->unlink(set);
}

void KeptUprobes::cancel() {
    if (const auto current = keeper()) current->cancel();
}

Uprobes::Health KeptUprobes::check() {
    const auto current = keeper();
    if (current && current->alive()) return {};
    if (current) {
        const std::scoped_lock lock(mutex_);
        keeper_.reset();
    }
    Health health{.probes_lost = current != nullptr, .fault = fault_};
    if (!current && now() < next_attempt_) return health;
    next_attempt_ = now() + std::chrono::milliseconds(500);
    try {
        put_to_work(std::make_shared<LinkKeeper>());
        health.fault.reset();
    } catch (const std::exception& error) {
        health.fault = fault_ = error.what();
    }
    return health;
}

void KeptUprobes::heartbeat(Duration patience) {
    if (const auto current = keeper()) current->heartbeat(patience);
}

}  // namespace heaptap
