#include "trace/tracer/trace.h"

#include <algorithm>
#include <climits>
#include <random>

namespace heaptap {
namespace {

constexpr std::size_t kTracedTimelineIntervals = 512;
constexpr Duration kRefreshInterval = std::chrono::seconds(5);
constexpr Duration kRefreshAfterMapping = std::chrono::milliseconds(200);

Mapping mapping_of(const Event& event) {
    const auto record = event.as<MappingEvent>();
    const auto path = event.tail<MappingEvent, char>(PATH_MAX);
    return {.start = record.start,
            .end = record.end,
            .file_offset = record.inode != 0 ? record.file_offset : 0,
            .inode = record.inode,
            .path = without_deleted_mark({path.data(), path.size()})};
}

}  // namespace

Trace::Trace(SourceContext& context, TracedImage subject, CodeLibrary& library, const Trace* parent)
    : context_(context),
      subject_(std::move(subject)),
      code_(parent != nullptr ? parent->code_->fork(subject_.pid, names_) : library.open(subject_.live_thread, names_)),
      next_refresh_(context.clock.now()) {
    trace_slot& slot = context.kernel.slots()[subject_.slot];
    slot = {.trace = raw(subject_.trace),
            .image = raw(subject_.image),
            .seed = std::random_device{}(),
            .last_rss_pages = -1};
    for (meter& each : slot.meters) each.alarm_ns = ~0ULL;
    subject_.timeline.enlarge(kTracedTimelineIntervals);
    sources_ = make_sources(context, subject_);
    if (parent != nullptr) next_refresh_ += kRefreshAfterMapping;
}

bool Trace::paused() const { return std::ranges::all_of(sources_, &SampleSource::paused); }
bool Trace::needs_mapping_records() const {
    return std::ranges::any_of(sources_, &SampleSource::needs_mapping_records);
}

void Trace::handle(const Event& event) {
    switch (event.as<event_header>().kind) {
        case EVENT_STACK: {
            const StackId id{event.as<stack_event>().stack};
            subject_.stacks.define(id, code_->read_stack(event));
            // Past the limit on sites this is kStackless, for which no names are kept.
            const SiteId site = subject_.stacks.site_of(id);
            dropped_stacks_ |= site == StackTable::kStackless;
            return code_->keep_names_for(subject_.stacks.stack(site));
        }
        case EVENT_STACK_PIECE:
            return code_->add_stack_piece(event);
        case EVENT_CODE_PIECE:
            return code_->add_code_piece(event);
        case kEventMapping:
            next_refresh_ = std::min(next_refresh_, context_.clock.now() + kRefreshAfterMapping);
            return code_->add(mapping_of(event));
        default:
            for (const auto& source : sources_) source->handle(event);
    }
}

void Trace::handle_window(const WindowChange& change) {
    for (const auto& source : sources_) source->handle_window(change);
}

void Trace::handle_spill(const Spill& spill) {
    for (const auto& source : sources_) source->handle_spill(spill);
}

void Trace::handle_hold(Pid held) {
    for (const auto& source : sources_) source->handle_hold(held);
}

void Trace::follow_thread(Pid thread) {
    if (std::exchange(subject_.live_thread, thread) == thread) return;
    code_->set_live_thread(thread);
    for (const auto& source : sources_) source->handle_thread_change();
}

void Trace::refresh_code(Instant time) {
    const Instant start = context_.clock.now();
    // After an exec whose event has not been handled yet, /proc describes the next image.
    const auto sizes = context_.kernel.image_of(subject_.pid) == subject_.image ? code_->refresh() : std::nullopt;
    // Reading the mappings takes the process's mmap lock, so a long list is read more rarely.
    next_refresh_ =
        start + std::clamp<Duration>((context_.clock.now() - start) * 2000, kRefreshInterval, 12 * kRefreshInterval);
    if (!sizes) return;
    subject_.timeline.set(TimelineRecorder::kJitCodeBytes, time, sizes->jit_bytes);
    subject_.timeline.set(TimelineRecorder::kLoadedImageBytes, time, sizes->image_bytes);
}

void Trace::tend(Instant time, bool short_of_memory) {
    subject_.stacks.set_frozen(short_of_memory);
    if (context_.clock.now() >= next_refresh_) refresh_code(time);
    if (code_->take_changed()) {
        const CodeSummary code = code_->summary();
        context_.kernel.set_movable_code(subject_.trace, code.movable);
        runtime_notes_ = code.runtime_notes;
        if (code.runtime_walk) {
            context_.kernel.set_runtime(subject_.trace, code.runtime_walk->layout);
            context_.kernel.slots()[subject_.slot].runtimes = code.runtime_walk->runtimes;
        }
        for (const auto& source : sources_) source->handle_code(code);
    }
    for (const auto& source : sources_) source->tend(time);
}

std::optional<LookWish> Trace::look_wish() const {
    if (stopped_ || !(subject_.explained || std::ranges::any_of(sources_, &SampleSource::needs_looks)))
        return std::nullopt;
    return LookWish{.id = raw(subject_.trace), .pid = subject_.pid, .wants_graph = subject_.explained};
}

std::vector<Witness> Trace::witnesses() const {
    std::vector<Witness> listed;
    for (const auto& source : sources_) source->list_witnesses(listed);
    std::erase_if(listed, [&](const Witness& witness) { return subject_.stacks.stack(witness.site).frames.empty(); });
    return listed;
}

bool Trace::handle_look(const SampledLook& sampled) {
    // After an exec whose event has not been handled yet, a new helper reads the next image.
    if (context_.kernel.image_of(subject_.pid) != subject_.image) return false;
    subject_.why_no_looks.reset();
    classes_.add(sampled);
    for (const auto& source : sources_) source->handle_look(sampled, classes_);
    return true;
}

void Trace::stop_counting() {
    if (stopped_) return;
    for (const auto& source : sources_) source->stop_counting();
    context_.kernel.slots()[subject_.slot].image = 0;
    stopped_ = context_.clock.now();
}

void Trace::finish(Instant time, SampleSource::Ending ending) {
    stop_counting();
    if (code_->take_changed()) {
        for (const auto& source : sources_) source->handle_code(code_->summary());
    }
    for (const auto& source : sources_) source->finish(time, ending);
    context_.kernel.set_movable_code(subject_.trace, std::nullopt);
    context_.kernel.set_runtime(subject_.trace, std::nullopt);
    if (names_.jit) names_.jit->close();
    for (const auto& [kind, table] : names_.runtimes) table->close();
    code_.reset();
    classes_ = {};
    subject_.stacks.forget_ids();
}

void Trace::describe(Process& process, Instant time, FrameNamer* namer, const AddToTraced& add) const {
    StackOf stack_of;
    if (namer != nullptr) stack_of = [&](SiteId site) { return namer->number(subject_.stacks.stack(site), names_); };
    process.tracing = std::ranges::any_of(sources_, &SampleSource::active);
    for (const auto& source : sources_) source->describe(process, time, stack_of);
    const ThreadOf thread_of = [this](SiteId site) { return subject_.stacks.stack(site).thread_name(); };
    if (add) add(process, {subject_.trace, subject_.explained, stack_of, thread_of});
    process.notes.insert(process.notes.end(), runtime_notes_.begin(), runtime_notes_.end());
    if (dropped_stacks_)
        process.notes.emplace_back(
            "Some stacks were not kept: it has too many, or heaptap was at its limit on memory.");
}

}  // namespace heaptap
