#include "trace/tracer/trace_table.h"

#include <atomic>

#include "base/error.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;
using Ending = SampleSource::Ending;

constexpr std::size_t kMaxExactSites = 1'000'000;
constexpr std::size_t kMaxSampledSites = 100'000;
// Left free for scans, connections, the files of running traces, and saving the snapshot.
constexpr std::size_t kSpareDescriptors = 48;

constexpr Duration kRoundWhileTracing = 20ms;
// Poll quickly at first: a new program's allocator appears in a mapping record, which does not wake the engine.
constexpr Duration kRoundWhileLoading = 1ms;
constexpr Duration kLoadingTime = 30ms;
constexpr Duration kMaxLoadingTime = 250ms;
constexpr Duration kMappingsFollowedAfterLastTrace = 5s;

}  // namespace

TraceTable::TraceTable(const TracerConfig& config, SourceContext& context, CodeLibrary& library, EventSource& events)
    : context_(context),
      library_(library),
      events_(events),
      policy_({.on_request = config.on_request, .auto_trace = config.auto_trace, .explain = config.explain}),
      last_round_(context.clock.now()) {
    for (std::uint32_t slot = kSelfTestSlot + 1; slot < context.kernel.slots().size(); slot++)
        free_slots_.push_back(slot);
}

Trace* TraceTable::find(TraceId id) {
    const auto found = running_.find(id);
    return found == running_.end() ? nullptr : found->second.trace;
}

void TraceTable::began(Image& image, const Image* origin) {
    const bool forked = origin != nullptr && image.facts.forked;
    policy_.begin(image.id, image.selected,
                  origin != nullptr ? std::optional(TracePolicy::Origin{origin->id, forked}) : std::nullopt);
    const Trace* parent = forked && origin->traced() ? origin->trace.get() : nullptr;
    reconcile(image, parent);
    if (image.traced()) image.trace->set_explained(policy_.explains(image.id));
    if (parent != nullptr && !image.traced() && context_.governor != nullptr)
        context_.governor->note_fork(parent->subject().trace, std::nullopt);
}

void TraceTable::scanned(Image& image, Instant time) {
    policy_.observe(image.id, time, image.selected, image.rss.growth());
    const bool was_traced = image.traced();
    reconcile(image, nullptr);
    if (!image.traced()) return;
    if (!was_traced) image.rss.restart_change();
    image.trace->set_explained(policy_.explains(image.id));
    image.trace->follow_thread(image.live_thread);
    if (context_.governor != nullptr)
        context_.governor->set_growing(image.trace->subject().trace, image.rss.growth() > 0);
}

void TraceTable::ended(Image& image, bool heard) {
    policy_.end(image.id);
    if (image.traced()) finish(*image.trace, *image.ended, heard ? Ending::ImageEnded : Ending::EndUnheard);
}

void TraceTable::request(Image& image, std::optional<Duration> explained_for) {
    if (stopped_ || !context_.options.takes_stacks())
        throw Error("tracing is off; start heaptap without --no-heap, or with --pages");
    if (const std::string reason = image.traced() ? "" : obstacle(image); !reason.empty())
        throw Error("process {} cannot be traced: {}", raw(image.facts.pid), reason);
    policy_.request(image.id);
    scanned(image, context_.clock.now());
    if (!explained_for) return;
    if (!policy_.request_explanation(image.id, context_.clock.now() + *explained_for)) {
        throw Error("{} processes are being explained already; wait for one, or stop its trace",
                    TracePolicy::kMaxExplainedOnRequest);
    }
    scanned(image, context_.clock.now());
}

void TraceTable::decline(Image& image) {
    policy_.decline(image.id);
    reconcile(image, nullptr);
}

void TraceTable::stop_all() {
    stopped_ = true;
    for_each([](Trace& trace) { trace.stop_counting(); });
}

std::string TraceTable::obstacle(const Image& image) const {
    if (image.is_heaptap) return "it is heaptap itself, which it does not trace";
    if (stopped_) return "it began after tracing had stopped";
    if (free_slots_.empty()) return "the table of traced processes was full; stop tracing one first";
    if (short_of_memory_) return "heaptap is at its limit on memory; trace fewer processes";
    if (!context_.proc.has_spare_descriptors(kSpareDescriptors)) return descriptor_shortage();
    return {};
}

void TraceTable::reconcile(Image& image, const Trace* parent) {
    if (!context_.options.takes_stacks()) return;
    if (!policy_.wants(image.id)) {
        if (image.traced()) image.trace->stop_counting();
        return;
    }
    if (image.traced() || (stopped_ && (image.trace || !image.refusal.empty()))) return;
    image.refusal = obstacle(image);
    if (!image.refusal.empty()) return;
    try {
        start(image, parent);
    } catch (const std::exception& error) {
        image.refusal = error.what();  // the next scan tries again
    }
}

void TraceTable::start(Image& image, const Trace* parent) {
    events_.follow_mappings(true);
    const TraceId id{++last_id_};
    image.trace = std::make_unique<Trace>(
        context_,
        TracedImage{.trace = id,
                    .image = image.id,
                    .pid = image.facts.pid,
                    .live_thread = image.live_thread,
                    .slot = free_slots_.front(),
                    .stacks = StackTable(context_.options.exact ? kMaxExactSites : kMaxSampledSites),
                    .timeline = image.timeline,
                    .rss = image.rss},
        library_, parent);
    free_slots_.pop_front();
    running_[id] = {.trace = image.trace.get()};
    if (parent != nullptr) running_[id].forked_from = parent->subject().trace;
    last_started_ = context_.clock.now();
}

void TraceTable::finish(Trace& trace, Instant time, Ending ending) {
    trace.stop_counting();
    collect_spills(time);
    trace.finish(time, ending);
    const trace_slot& slot = slot_of(trace);
    if (slot.spilled != 0) context_.kernel.erase_spills(trace.subject().trace);
    dead_blocks_ += slot.blocks;
    for (std::size_t reason = 0; reason < LOSS_REASONS; reason++) finished_losses_.at(reason) += slot.lost[reason];
    finished_lost_pages_ += slot.lost_pages;
    free_slots_.push_back(trace.subject().slot);
    running_.erase(trace.subject().trace);
}

void TraceTable::collect_spills(Instant time) {
    std::set<TraceId> changed;
    for (auto& [id, entry] : running_) {
        const std::uint64_t spilled = std::atomic_ref(slot_of(*entry.trace).spilled);
        if (std::exchange(entry.spilled, spilled) != spilled) changed.insert(id);
    }
    if (changed.empty()) return;
    for (const auto& [key, totals] : context_.kernel.spills()) {
        const auto id = static_cast<TraceId>(key.trace);
        if (changed.contains(id))
            find(id)->handle_spill({StackId{key.stack}, totals, std::min(last_round_, time), time});
    }
}

void TraceTable::tend(Instant time) {
    collect_spills(time);
    last_round_ = time;
    std::vector<Trace*> stopped;
    for (auto& [id, entry] : running_) {
        if (!entry.trace->stopped()) entry.trace->tend(time, short_of_memory_);
        if (entry.trace->stopped() && *entry.trace->stopped() <= time) stopped.push_back(entry.trace);
        if (const auto parent = std::exchange(entry.forked_from, std::nullopt); parent && context_.governor != nullptr)
            context_.governor->note_fork(*parent, id);
    }
    for (Trace* trace : stopped) finish(*trace, time, Ending::Stopped);
}

void TraceTable::tidy(Instant time, bool short_of_memory) {
    short_of_memory_ = short_of_memory;
    // Mapping records add a few microseconds to every executable mapping on the host.
    bool records_needed = time - last_started_ < (running_.empty() ? kMappingsFollowedAfterLastTrace : kMaxLoadingTime);
    std::int64_t live_blocks = 0;
    for_each([&](Trace& trace) {
        records_needed |= trace.needs_mapping_records();
        live_blocks += std::atomic_ref(slot_of(trace).blocks);
    });
    if (!records_needed) {
        events_.follow_mappings(false);
        for_each([](Trace& trace) { trace.code().distrust_map(); });
    }

    const std::int64_t capacity = context_.options.block_capacity();
    context_.blocks_are_scarce = live_blocks > capacity / 2;
    if (running_.empty() || dead_blocks_ <= capacity / 16) return;  // not yet worth a pass over the table
    dead_blocks_ = 0;
    context_.kernel.erase_blocks([this](TraceId trace) { return !running_.contains(trace); });
}

Duration TraceTable::patience(Instant time) const {
    if (time - last_started_ < kLoadingTime) return kRoundWhileLoading;
    const auto busy = [](const auto& item) { return item.second.trace->stopped() || !item.second.trace->paused(); };
    return std::ranges::any_of(running_, busy) ? kRoundWhileTracing : kForever;
}

std::string TraceTable::why_untraced(const Image& image) const {
    if (!context_.options.heap) return "heap tracing is off";
    return image.refusal.empty() ? "it is only watched" : image.refusal;
}

std::vector<LostEvents> TraceTable::losses() const {
    std::array<std::uint64_t, LOSS_REASONS> counts = finished_losses_;
    std::uint64_t pages = finished_lost_pages_;
    for (const auto& [id, entry] : running_) {
        trace_slot& slot = slot_of(*entry.trace);
        for (std::size_t reason = 0; reason < LOSS_REASONS; reason++)
            counts.at(reason) += std::atomic_ref(slot.lost[reason]);
        pages += slot.lost_pages;
    }
    return {{"buffer_full", counts[LOSS_BUFFER_FULL] + pages},
            {"block_table_full", counts[LOSS_BLOCK_TABLE_FULL]},
            {"thread_table_full", counts[LOSS_THREAD_TABLE_FULL]},
            {"missed_return", counts[LOSS_MISSED_RETURN]},
            {"vfork_child", counts[LOSS_VFORK_CHILD]},
            {"process_event", context_.kernel.lost_image_events()}};
}

}  // namespace heaptap
