#include "trace/tracer/tracer.h"

#include <random>

#include "system/cgroup/own_room.h"
#include "trace/budget/governor_threads.h"
#include "trace/frames/process_code.h"
#include "trace/kernel/alarms.h"
#include "trace/kernel/event_queue.h"
#include "trace/kernel/kept_uprobes.h"
#include "trace/tracer/engine_thread.h"
#include "trace/tracer/room_fit.h"
#include "trace/tracer/target_check.h"

namespace heaptap {
namespace {

/// Does every check that needs no BPF program, before anything is loaded.
KernelShare prepare(TracerConfig& config) {
    const KernelShare share = fit_into_room(config);
    for (const Pid pid : config.selector.pids) check_target(pid, config.tracing.takes_stacks());
    return share;
}

std::optional<BudgetLimits> limits_for(const TraceOptions& options, const KernelFeatures& features) {
    if (!options.budget) return std::nullopt;
    return budget_limits(*options.budget, features.probes, std::thread::hardware_concurrency());
}

}  // namespace

/// What only heap tracing needs.
struct Probing {
    Probing(const Programs& programs, const TraceOptions& options, const Clock& clock)
        : mender(programs),
          uprobes(programs),
          alarms(programs.alarms()),
          governor(uprobes, clock, limits_for(options, programs.features()), std::random_device{}()),
          threads(governor, alarms.fd(), [this] { alarms.clear(); }) {}
    Probing(const Probing&) = delete;
    Probing& operator=(const Probing&) = delete;
    ~Probing() { uprobes.cancel(); }

    Mender mender;
    KeptUprobes uprobes;
    Alarms alarms;
    Governor governor;
    GovernorThreads threads;
};

/// The real machine, and the engine on it.
struct Tracer::Parts {
    explicit Parts(TracerConfig wanted)
        : config(std::move(wanted)),
          share(prepare(config)),
          programs(share.features, share.programs),
          events(programs, share.heap_buffer_bytes),
          probing(config.tracing.heap ? std::make_unique<Probing>(programs, config.tracing, clock) : nullptr),
          files(programs, config.tracing.heap, config.tracing.debug_directories),
          library(files, proc),
          engine(config,
                 {programs, events, proc, library, clock, probing ? &probing->uprobes : nullptr,
                  probing ? &probing->governor : nullptr, probing ? &probing->mender : nullptr},
                 state) {}

    /// Runs `first`, places the probes that it has made due, and runs `second`.
    void place_between(std::function<void(Engine&)> first, std::function<void(Engine&)> second) {
        engine.post(std::move(first)).get();
        if (probing) probing->governor.place_due();
        engine.post(std::move(second)).get();
    }

    TracerConfig config;
    KernelShare share;
    BpfReserve reserve;
    Clock clock;
    std::mutex state;
    Errands errands{state};
    Proc proc{errands};
    Programs programs;
    EventQueue events;
    std::unique_ptr<Probing> probing;
    FileCache files;
    FileLibrary library;
    EngineThread engine;
};

Tracer::Tracer(TracerConfig config) : parts_(std::make_unique<Parts>(std::move(config))) {
    const auto round = [](Engine& engine) { engine.round(); };
    parts_->place_between(round, round);
}

// Stop first, so that no process is stopped for moving its code after the mender has gone.
Tracer::~Tracer() { stop(Duration::zero()); }

void Tracer::poll(Duration timeout, const std::vector<int>& wake) {
    std::vector<int> descriptors = wake;
    descriptors.push_back(parts_->engine.changed().fd());
    wait_readable(descriptors, timeout);
    parts_->engine.changed().clear();
}

void Tracer::stop(Duration patience) {
    std::future<void> stopped = parts_->engine.post([](Engine& engine) { engine.stop(); });
    if (stopped.wait_for(patience) == std::future_status::ready) return;
    parts_->errands.cancel();
    parts_->files.cancel();
    if (parts_->probing) parts_->probing->uprobes.cancel();
    stopped.wait();
}

Snapshot Tracer::snapshot(const SnapshotRequest& request) {
    FrameNamer namer;
    Snapshot snapshot = parts_->engine.describe(request, namer);
    namer.name(snapshot, request.naming);
    return snapshot;
}

std::size_t Tracer::running_images() const { return parts_->engine.running_images(); }

std::optional<std::string> Tracer::fault() const {
    if (auto fault = parts_->engine.fault()) return fault;
    return parts_->probing ? parts_->probing->governor.fault() : std::nullopt;
}

HostFacts Tracer::host_facts() const {
    return {.features = parts_->programs.features(),
            .return_probes_are_safe = parts_->probing->uprobes.return_probes_are_safe(),
            .costs = parts_->probing->governor.trap_costs()};
}

void Tracer::start_trace(Pid pid, std::optional<Duration> explained_for) {
    check_target(pid, true);
    parts_->place_between(
        [=](Engine& engine) {
            engine.traces().request(engine.running_image(pid), explained_for);
            engine.round();
        },
        [](Engine& engine) { engine.round(); });
}

void Tracer::stop_trace(Pid pid) {
    check_target(pid, false);
    const auto decline = [pid](Engine& engine) {
        engine.traces().decline(engine.running_image(pid));
        engine.round();
    };
    parts_->engine.post(decline).get();
}

std::vector<LookWish> Tracer::look_wishes() { return parts_->engine.read(std::mem_fn(&Engine::look_wishes)); }

std::set<TraceId> Tracer::kept_traces() { return parts_->engine.read(std::mem_fn(&Engine::kept_traces)); }

void Tracer::with_trace(TraceId id, const std::function<void(Trace&)>& job) { parts_->engine.with_trace(id, job); }

void Tracer::select_after_exec(Pid child) {
    parts_->programs.select_after_exec(child);
    parts_->programs.report_new_code_to_holder();
}

Ptracer& Tracer::ptracer() { return *parts_->proc.ptracer(); }

void Tracer::prepare_held(Pid thread) {
    try {
        parts_->place_between([](Engine& engine) { engine.round(); },
                              [thread](Engine& engine) { engine.note_hold(thread); });
    } catch (const std::exception&) {
        // Let the process continue anyway. `fault` reports the error, and the trace is not marked as from the start.
    }
}

}  // namespace heaptap
