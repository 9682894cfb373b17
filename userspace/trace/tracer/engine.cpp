#include "trace/tracer/engine.h"

#include "base/error.h"
#include "system/cgroup/cgroups.h"
#include "trace/sources/heap/moved_code.h"

namespace heaptap {
namespace {

constexpr Duration kTidyingInterval = std::chrono::milliseconds(250);
constexpr std::size_t kMaxProcessesForPss = 256;

}  // namespace

Engine::Engine(const TracerConfig& config, const Machine& machine)
    : config_(config),
      machine_(machine),
      context_{config.tracing, machine.kernel, machine.proc, machine.clock, machine.uprobes, machine.governor},
      traces_(config, context_, machine.library, machine.events),
      images_(config, machine.kernel, machine.proc, traces_),
      descendants_(machine.proc, config.scan_interval),
      router_(images_, traces_) {}

void Engine::start() {
    const Selector& selector = config_.selector;
    Selection selection{.pids = selector.pids,
                        .comms = selector.comms,
                        .all = selector.all,
                        .descendants = selector.tree,
                        .watch_all = config_.watch_all};
    for (const std::string& path : selector.cgroups) selection.cgroups.push_back(cgroup_id(path));
    machine_.kernel.start_following(selection);
    round(Scan::Now);
    if (fault_) throw Error("{}", *fault_);
    for (const Pid pid : selector.pids) {
        const auto has_pid = [&](const auto& item) { return item.second.facts.pid == pid; };
        if (std::ranges::none_of(images_.all(), has_pid))
            throw Error("no such process: {} ended while heaptap was starting", raw(pid));
    }
}

std::optional<std::vector<image_status>> Engine::scan() {
    const Instant start = machine_.clock.now();
    std::optional<std::vector<image_status>> statuses;
    try {
        statuses = machine_.kernel.scan();
        fault_.reset();
    } catch (const Error& error) {
        fault_ = error.what();
    }
    // On a host with very many threads, scanning stays under about 1% of a CPU.
    next_scan_ = start + std::clamp<Duration>((machine_.clock.now() - start) * 100, config_.scan_interval,
                                              std::max<Duration>(config_.scan_interval, std::chrono::seconds(1)));
    return statuses;
}

Duration Engine::round(Scan wanted) {
    const Instant start = machine_.clock.now();
    const auto statuses = wanted == Scan::Now || start >= next_scan_ ? scan() : std::nullopt;
    const Instant horizon = machine_.clock.now();
    // An adopted image has no begin event, but its end event may be in this batch, so adopt it first.
    for (const image_status& status : statuses.value_or(std::vector<image_status>())) {
        if ((status.identity.flags & IMAGE_ADOPTED) != 0) images_.adopt(start, status);
    }
    const std::vector<Event> events = machine_.events.take(horizon);
    follow_moved_code();  // before the events, which may include that process's end
    router_.route(events,
                  machine_.governor != nullptr ? machine_.governor->take_changes(horizon) : std::deque<WindowChange>());
    if (statuses) {
        images_.update(horizon, *statuses);
        descendants_.update(horizon, *statuses);
    }
    traces_.tend(horizon);
    if (horizon >= next_tidying_) tidy(horizon);

    const Instant end = machine_.clock.now();
    return std::min(next_scan_ - end, traces_.patience(end));
}

void Engine::follow_moved_code() {
    if (machine_.mender == nullptr) return;
    for (const CodeMove& move : machine_.mender->take_moves()) {
        const auto pid = static_cast<Pid>(move.mover.pid);
        if (move.needs_ptracer) {
            machine_.proc.errands().run(pid, [thread = move.thread, ptracer = machine_.proc.ptracer(),
                                              all = machine_.mender->breakpoints().get(move.mover.slot)] {
                ptracer->run(thread, [=] { restore_code(thread, copied_breakpoints(thread, all)); });
            });
        }
        // A child that has no trace of its own yet has the guard of its parent.
        Trace* trace = traces_.find(TraceId{move.mover.trace});
        if (trace == nullptr || trace->subject().pid != pid) continue;
        if (move.copied) trace->note_copied(*move.copied);
        trace->refresh_code(machine_.clock.now());  // mremap makes no mapping record
    }
}

void Engine::tidy(Instant time) {
    next_tidying_ = time + kTidyingInterval;
    const bool short_of_memory = config_.memory_limit && machine_.proc.own_anonymous_bytes() > *config_.memory_limit;
    images_.trim(time, short_of_memory);
    traces_.tidy(time, short_of_memory);
    machine_.library.trim(time);
}

void Engine::read_pss() {
    if (images_.running().size() > kMaxProcessesForPss) return;
    for (const auto& [pid, image] : images_.running()) {
        Process figures;
        image->rss.describe(figures);
        if (figures.rss_bytes <= kMaxRssForPss) image->facts.pss_bytes = machine_.proc.pss_bytes(image->live_thread);
    }
}

void Engine::stop() {
    traces_.stop_all();
    round(Scan::Now);
    machine_.kernel.stop_guarding();
    read_pss();
}

Image& Engine::running_image(Pid pid) {
    if (images_.find_running(pid) == nullptr) round(Scan::Now);
    Image* image = images_.find_running(pid);
    if (image == nullptr) throw Error("process {} is not among those that the selectors chose", raw(pid));
    return *image;
}

std::vector<LookWish> Engine::look_wishes() {
    std::vector<LookWish> wishes;
    traces_.for_each([&](const Trace& trace) {
        if (const auto wish = trace.look_wish()) wishes.push_back(*wish);
    });
    return wishes;
}

std::set<TraceId> Engine::kept_traces() {
    std::set<TraceId> kept;
    for (const auto& [id, image] : images_.all()) {
        if (image.trace) kept.insert(image.trace->subject().trace);
    }
    return kept;
}

void Engine::note_hold(Pid thread) {
    round();  // handles the opening of its window
    const auto status = images_.find_running(thread) != nullptr ? std::nullopt : machine_.proc.status(thread);
    const Pid pid = status ? status->process : thread;
    // A vfork child has no image: it works on its parent's heap.
    const bool borrows = status && machine_.kernel.image_of(pid) == ImageId{0};
    const Image* image = images_.find_running(borrows ? status->parent : pid);
    if (image != nullptr && image->traced()) image->trace->handle_hold(pid);
}

Process Engine::describe(const Image& image, Instant time, const SnapshotRequest& request, FrameNamer& namer) const {
    Process process = image.facts;
    if (request.timelines) process.timeline = image.timeline.finish(image.ended.value_or(time));
    process.untraced_reason = traces_.why_untraced(image);
    if (image.trace) image.trace->describe(process, time, request.sites ? &namer : nullptr, request.add_to_traced);
    image.rss.describe(process);
    if (!image.ended) process.untraced_descendants = descendants_.below(image.id);
    if (image.ended && !image.has_final_rss) {
        process.max_rss_bytes.reset();
        process.notes.emplace_back(
            machine_.kernel.features().rss_hook == RssHook::None
                ? "Its max RSS is unknown: this kernel offers no hook at the end of an address space."
                : "Its max RSS is unknown: the last reading did not arrive.");
    }
    return process;
}

Snapshot Engine::describe(const SnapshotRequest& request, FrameNamer& namer) {
    using Images = SnapshotRequest::Images;
    const Instant time = machine_.clock.now();
    Snapshot snapshot{
        .time = to_wall_time(time), .lost_events = traces_.losses(), .dropped_processes = images_.dropped()};
    snapshot.lost_events.push_back({"handling_failed", router_.failures()});
    for (auto& [id, image] : images_.all()) {
        if (request.pid && image.facts.pid != *request.pid) continue;
        const bool awaited = config_.hands_over_ended && !image.handed_over;
        if (request.images == Images::Running && image.ended && !awaited) continue;
        if (request.images == Images::NewlyEnded) {
            if (image.handed_over || !ImageTable::settled(image, time) || image.traced()) continue;
            image.handed_over = true;
        }
        snapshot.processes.push_back(describe(image, time, request, namer));
    }
    return snapshot;
}

}  // namespace heaptap
