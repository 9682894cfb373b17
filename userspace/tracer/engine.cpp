#include "tracer/engine.h"

#include <sys/resource.h>

#include "base/error.h"
#include "process/cgroups.h"
#include "process/proc_files.h"
#include "tracer/target_check.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;

// The kernel sets aside 16 bytes for each block that the table could hold, and about 100 for each that it does.
constexpr std::uint32_t kSampledBlocks = 1 << 19;
constexpr std::uint32_t kExactBlocks = 1 << 21;
constexpr std::size_t kSampledBufferBytes = 2 << 20;
constexpr std::size_t kExactBufferBytes = 4 << 20;

constexpr Duration kRoundWhileTracing = 20ms;
// The allocator of a new program appears with a mapping record, which wakes nobody.
constexpr Duration kRoundWhileLoading = 1ms;
constexpr Duration kLoadingTime = 30ms;
constexpr Duration kLongestLoading = 250ms;
constexpr Duration kTrimInterval = 250ms;
constexpr Duration kMappingsFollowedAfterLastTrace = 5s;

// Slower growth than this is under a GiB a day.
constexpr double kGrowthWorthTracing = 12 << 10;
constexpr std::size_t kMostAutomaticTraces = 16;
constexpr Duration kCalmBeforeAutomaticStop = 30min;

std::uint32_t block_capacity(const TraceOptions& options) {
    if (!options.heap) return 1;
    return options.max_blocks.value_or(options.exact ? kExactBlocks : kSampledBlocks);
}

/// Everything that can be refused without the kernel's help is, before anything is loaded.
KernelFeatures prepare(const TracerConfig& config) {
    const KernelFeatures features = detect_features();
    for (const Pid pid : config.selector.pids) check_target(pid, config.tracing.heap || config.tracing.pages);
    rlimit descriptors{};
    if (getrlimit(RLIMIT_NOFILE, &descriptors) == 0) {
        descriptors.rlim_cur = descriptors.rlim_max;
        setrlimit(RLIMIT_NOFILE, &descriptors);
    }
    return features;
}

std::optional<Governor> make_governor(const Programs& programs, const TraceOptions& options) {
    return options.heap ? std::optional<Governor>(std::in_place, programs, options.budget) : std::nullopt;
}

std::optional<ReturnProbes> return_probes(const std::optional<Governor>& governor) {
    if (!governor) return std::nullopt;
    return governor->return_probes_are_safe() ? ReturnProbes::Allowed : ReturnProbes::Forbidden;
}

bool is_heaptap_itself(const Process& process) {
    const Pid self{getpid()};
    return process.pid == self || FileInspector::is_opener(process.pid) ||
           FileInspector::is_opener(process.parent_pid.value_or(Pid{})) ||
           (process.parent_pid == self && process.cmdline == std::vector{std::string(kLinkKeeperName)});
}

}  // namespace

Tracer::Engine::Engine(TracerConfig config)
    : config_(std::move(config)),
      programs_(prepare(config_), {.heap = config_.tracing.heap,
                                   .pages = config_.tracing.pages || (config_.tracing.heap && config_.tracing.budget),
                                   .block_capacity = block_capacity(config_.tracing)}),
      events_(programs_, config_.tracing.exact && config_.tracing.heap ? kExactBufferBytes : kSampledBufferBytes),
      governor_(make_governor(programs_, config_.tracing)),
      files_(programs_, return_probes(governor_), config_.tracing.debug_directories),
      context_{.options = config_.tracing,
               .programs = programs_,
               .files = files_,
               .governor = governor_ ? &*governor_ : nullptr},
      images_(config_),
      traces_(context_, block_capacity(config_.tracing)) {
    const Selector& selector = config_.selector;
    Selection selection{
        .pids = selector.pids, .comms = selector.comms, .all = selector.all, .watch_all = config_.watch_all};
    for (const std::string& path : selector.cgroups) selection.cgroups.push_back(cgroup_id(path));
    const auto statuses = programs_.start_following(selection);
    take_statuses(statuses, now());
    for (const Pid pid : selector.pids) {
        const auto has_pid = [&](const auto& item) { return item.second.facts.pid == pid; };
        if (std::ranges::none_of(images_.all(), has_pid))
            throw Error("no such process: {} ended while heaptap was starting", raw(pid));
    }
}

void Tracer::Engine::poll(Duration timeout, std::vector<int> wake) {
    {
        const std::scoped_lock lock(mutex_);
        bool events_flow = false;
        traces_.for_each([&](const Trace& trace) { events_flow |= !trace.paused(); });
        timeout = std::min({timeout, next_scan_ - now(), events_flow ? kRoundWhileTracing : kForever});
        if (now() - last_trace_started_ < kLoadingTime) timeout = std::min(timeout, kRoundWhileLoading);
    }
    wake.push_back(events_.urgent_fd());
    if (governor_) wake.push_back(governor_->changes_fd());
    wait_readable(wake, timeout);

    const std::scoped_lock lock(mutex_);
    if (now() >= next_scan_) {
        scan();
    } else {
        catch_up();
    }
    if (const Instant time = now(); time >= next_trim_) {
        next_trim_ = time + kTrimInterval;
        images_.trim(time);
        files_.trim(time);
        stop_needless_mapping_records(time);
    }
    traces_.sweep_blocks();
}

// They add a few microseconds to every executable mapping on the host.
void Tracer::Engine::stop_needless_mapping_records(Instant time) {
    bool needed = time - last_trace_started_ < (traces_.empty() ? kMappingsFollowedAfterLastTrace : kLongestLoading);
    traces_.for_each([&](const Trace& trace) { needed |= trace.needs_mapping_records(); });
    if (needed) return;
    events_.follow_mappings(false);
    traces_.for_each([](Trace& trace) { trace.mapping_records_stopped(); });
}

void Tracer::Engine::catch_up() {
    const Instant horizon = now();
    handle_events(horizon);
    traces_.for_each([&](Trace& trace) { trace.tend(horizon); });
}

void Tracer::Engine::handle_events(Instant horizon) {
    const std::vector<Event> events = events_.take(horizon);
    std::deque<WindowChange> changes = governor_ ? governor_->take_changes(horizon) : std::deque<WindowChange>();
    const auto handle_changes_until = [&](Instant time) {
        for (; !changes.empty() && changes.front().time <= time; changes.pop_front()) {
            if (Trace* trace = traces_.find(changes.front().trace)) trace->heap()->handle(changes.front());
        }
    };
    for (const Event& event : events) {
        handle_changes_until(to_instant(event.as<event_header>().time));
        handle(event);
    }
    handle_changes_until(horizon);
    traces_.collect_spills(horizon);
}

void Tracer::Engine::handle(const Event& event) {
    const auto header = event.as<event_header>();
    switch (header.kind) {
        case EVENT_IMAGE_BEGIN:
            begin_image(event);
            break;
        case EVENT_IMAGE_END:
            if (Image* image = images_.find(ImageId{header.subject}); image != nullptr && !image->ended) {
                if (image->traced()) traces_.finish(*image->trace, to_instant(header.time));
                images_.end(*image, event.as<image_end_event>());
            }
            break;
        case EVENT_IMAGE_RSS:
            images_.record_rss(event.as<image_rss_event>());
            break;
        case kEventMapping:
            // Once its last RSS is in, an exec is under way, and the mappings are those of the next image.
            if (Image* image = images_.find_running(static_cast<Pid>(header.subject));
                image != nullptr && image->traced() && !image->has_final_rss) {
                image->trace->handle(event);
            }
            break;
        case kEventMappingsLost:
            traces_.for_each([](Trace& trace) { trace.mappings_were_lost(); });
            break;
        default:
            if (Trace* trace = traces_.find(TraceId{header.subject})) trace->handle(event);
    }
}

void Tracer::Engine::begin_image(const Event& event) {
    const auto record = event.as<image_begin_event>();
    if (images_.find(ImageId{record.header.subject}) != nullptr) return;  // a scan saw it first
    if (Image* earlier = images_.find_running(static_cast<Pid>(record.identity.pid)))
        end_unheard(*earlier, to_instant(record.header.time));
    Image& image = images_.begin(event);
    consider(image, image.facts.forked ? images_.find(ImageId{record.predecessor}) : nullptr);
}

void Tracer::Engine::end_unheard(Image& image, Instant time) {
    if (image.traced()) {
        if (HeapTrace* heap = image.trace->heap()) heap->lose_sight(time, "the event of its end was lost");
        traces_.finish(*image.trace, time);
    }
    images_.end_unheard(image, time);
    programs_.forget_image(image.facts.pid, image.id);
}

void Tracer::Engine::consider(Image& image, const Image* parent) {
    image.wants_trace |= image.selected && !config_.on_request && !image.trace_declined;
    if (!image.wants_trace || image.traced() || stopped_ || !traces_anything() || is_heaptap_itself(image.facts))
        return;
    image.found_no_slot = traces_.full();
    if (image.found_no_slot) return;
    events_.follow_mappings(true);
    last_trace_started_ = now();
    traces_.start(image, parent);
}

void Tracer::Engine::scan() {
    const Instant start = now();
    const auto statuses = programs_.scan();
    const Instant time = now();
    take_statuses(statuses, time);
    // On a host with very many threads, scanning stays under about 1% of a CPU.
    next_scan_ = start + std::clamp<Duration>((time - start) * 100, config_.scan_interval,
                                              std::max<Duration>(config_.scan_interval, 1s));
}

void Tracer::Engine::take_statuses(const std::vector<image_status>& statuses, Instant time) {
    // An adopted image has no beginning among the events, but may have its end there.
    for (const image_status& status : statuses) {
        if ((status.identity.flags & IMAGE_ADOPTED) != 0 && images_.find(static_cast<ImageId>(status.image)) == nullptr)
            images_.update(time, status);
    }
    handle_events(time);
    for (const auto& [pid, image] : images_.running()) image->missed_scans++;
    for (const image_status& status : statuses) {
        Image* image = images_.update(time, status);
        if (image == nullptr) continue;
        if (config_.auto_trace) follow_growth(*image, time);
        if (image->selected && !image->trace && !image->wants_trace) image->rss.restart_change();
        consider(*image, nullptr);
        if (!image->traced()) continue;
        if ((status.identity.flags & IMAGE_MAIN_THREAD_GONE) != 0 && ++image->scans_without_main_thread > 1) {
            image->trace->follow_thread(time, static_cast<Pid>(status.identity.live_thread));
        }
        if (governor_) governor_->set_growing(image->trace->target().trace, image->rss.growth() > 0);
    }

    // An image that is merely exiting, however slowly, is still in the kernel's table.
    std::vector<Image*> vanished;
    for (const auto& [pid, image] : images_.running()) {
        if (image->missed_scans > 2 && (!programs_.runs(pid, image->id) || !read_status(pid)))
            vanished.push_back(image);
    }
    catch_up();
    for (Image* image : vanished) {
        if (!image->ended) end_unheard(*image, time);
    }
}

void Tracer::Engine::follow_growth(Image& image, Instant time) {
    const bool grows = image.rss.growth() >= kGrowthWorthTracing;
    if (image.grew_last) {
        if (grows) image.grew_last = time;
        if (time - *image.grew_last < kCalmBeforeAutomaticStop) return;
        image.grew_last.reset();
        image.wants_trace = false;
        if (image.traced()) finish_traces({image.trace.get()});
    } else if (grows && !image.wants_trace && !image.trace_declined) {
        const auto automatic = [](const auto& item) { return item.second->grew_last.has_value(); };
        if (std::ranges::count_if(images_.running(), automatic) >= std::ptrdiff_t{kMostAutomaticTraces}) return;
        image.grew_last = time;
        image.wants_trace = true;
        image.rss.restart_change();
    }
}

void Tracer::Engine::finish_traces(const std::vector<Trace*>& traces) {
    for (Trace* trace : traces) trace->stop_counting();
    const Instant time = now();
    handle_events(time);
    for (Trace* trace : traces) {
        if (!trace->running()) continue;  // its image has just ended
        if (HeapTrace* heap = trace->heap()) heap->inspect_all();
        traces_.finish(*trace, time);
    }
}

void Tracer::Engine::stop() {
    const std::scoped_lock lock(mutex_);
    stopped_ = true;
    std::vector<Trace*> all;
    traces_.for_each([&](Trace& trace) { all.push_back(&trace); });
    finish_traces(all);
}

Image& Tracer::Engine::running_image(Pid pid) {
    if (images_.find_running(pid) == nullptr) scan();
    Image* image = images_.find_running(pid);
    if (image != nullptr) return *image;
    check_target(pid, false);
    throw Error("process {} is not among those that the selectors chose", raw(pid));
}

void Tracer::Engine::start_trace(Pid pid) {
    const std::scoped_lock lock(mutex_);
    if (!traces_anything() || stopped_) throw Error("tracing is off; start heaptap without --no-heap, or with --pages");
    Image& image = running_image(pid);
    check_target(pid, true);
    if (is_heaptap_itself(image.facts)) throw Error("process {} is heaptap itself, which it does not trace", raw(pid));
    if (!image.traced() && traces_.full())
        throw Error("{} processes are traced already; stop one first", programs_.slots().size() - 1);
    if (!image.traced()) image.rss.restart_change();
    image.wants_trace = true;
    image.trace_declined = false;
    image.grew_last.reset();
    consider(image, nullptr);
    catch_up();
}

void Tracer::Engine::stop_trace(Pid pid) {
    const std::scoped_lock lock(mutex_);
    Image& image = running_image(pid);
    image.wants_trace = false;
    image.trace_declined = true;
    image.grew_last.reset();
    if (image.traced()) finish_traces({image.trace.get()});
}

void Tracer::Engine::select_after_exec(Pid child) { programs_.select_after_exec(child); }

void Tracer::Engine::prepare_held(Pid pid) {
    const std::scoped_lock lock(mutex_);
    catch_up();
    handle_events(now());  // the opening of its window
    const Image* image = images_.find_running(pid);
    if (image != nullptr && image->traced() && image->trace->heap() != nullptr) image->trace->heap()->claim_start();
}

HostFacts Tracer::Engine::host_facts() const {
    return {.features = programs_.features(),
            .return_probes_are_safe = governor_->return_probes_are_safe(),
            .costs = governor_->trap_costs()};
}

std::size_t Tracer::Engine::running_images() {
    const std::scoped_lock lock(mutex_);
    return images_.running().size();
}

}  // namespace heaptap
