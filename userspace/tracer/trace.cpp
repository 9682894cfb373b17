#include "tracer/trace.h"

#include <random>

#include "base/error.h"
#include "kernel/perf_event.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::size_t kMostExactSites = 1'000'000;
constexpr std::size_t kMostSampledSites = 100'000;
constexpr std::size_t kMostThreadsWithPages = 2048;
constexpr std::size_t kTimelineIntervals = 512;

}  // namespace

Trace::Trace(const TraceContext& context, const TraceTarget& target, TimelineRecorder& timeline, const Trace* parent)
    : context_(context),
      target_(target),
      timeline_(timeline),
      stacks_(context.options.exact ? kMostExactSites : kMostSampledSites) {
    context.programs.slots()[target.slot] = {.trace = raw(target.trace),
                                             .image = raw(target.image),
                                             .seed = std::random_device{}(),
                                             .alarm_ns = ~0ULL,
                                             .last_rss_pages = -1};
    timeline_.enlarge(kTimelineIntervals);
    code_.emplace(context.files, target.live_thread, parent != nullptr ? &*parent->code_ : nullptr, names_);
    if (context.options.heap) {
        heap_.emplace(context, target_, stacks_, timeline_,
                      parent != nullptr ? std::optional(parent->target_.trace) : std::nullopt);
    }
}

void Trace::handle(const Event& event) {
    switch (event.as<event_header>().kind) {
        case EVENT_ALLOCATION:
        case EVENT_FREE:
            heap_->handle(event);
            break;
        case EVENT_STACK:
            stacks_.define(StackId{event.as<stack_event>().stack}, code_->read_stack(event));
            break;
        case EVENT_STACK_PIECE:
            code_->add_stack_piece(event);
            break;
        case EVENT_PAGES: {
            const auto pages = event.as<pages_event>();
            if (faulted_) (*faulted_)[stacks_.site_of(StackId{pages.stack})] += pages.bytes;
            stacks_.release(StackId{pages.stack});
            break;
        }
        case kEventMapping: {
            const auto mapping = event.as<MappingEvent>();
            const auto path = event.tail<MappingEvent, char>(PATH_MAX);
            code_->add({.start = mapping.start,
                        .end = mapping.end,
                        .file_offset = mapping.file_offset,
                        .inode = mapping.inode,
                        .path = without_deleted_mark({path.data(), path.size()})});
            next_code_measurement_ = std::min(next_code_measurement_, now() + std::chrono::milliseconds(200));
            break;
        }
        default:
            break;
    }
}

void Trace::explain(const std::vector<std::shared_ptr<LoadedFile>>& files) {
    const std::string* problem = nullptr;
    for (const auto& file : files) {
        if (file->problem() && problem == nullptr) problem = &*file->problem();
        is_go_ |= file->is_go();
    }
    if (code_->error() == EACCES || code_->error() == EPERM) {
        why_no_allocator_ = "its mappings cannot be read; heaptap needs CAP_SYS_PTRACE for another user's process";
    } else if (files.empty()) {
        why_no_allocator_ = "it ended before its probes were in place";
    } else if (problem != nullptr) {
        why_no_allocator_ = *problem;
    } else if (is_go_) {
        why_no_allocator_ =
            "it is a Go program, whose runtime has no malloc to probe; --pages shows what makes its RSS grow";
    } else {
        why_no_allocator_ =
            "no allocator's entry points were found in it, as happens in a stripped static program; --pages shows what "
            "makes its RSS grow";
    }
}

void Trace::link_page_faults() {
    tried_pages_ = true;
    const std::vector<Pid> threads = list_threads(target_.pid);
    int error = 0;
    for (const Pid thread : std::span(threads).first(std::min(threads.size(), kMostThreadsWithPages))) {
        std::vector<Fd> links = heaptap::link_page_faults(thread, context_.programs.page_fault_program(), target_.slot);
        if (links.empty() && errno != ESRCH) error = errno;
        std::ranges::move(links, std::back_inserter(page_links_));
    }
    if (!page_links_.empty()) faulted_.emplace();
    if (error != 0)
        notes_.push_back(fmt::format("The page faults of some threads cannot be followed: {}.", errno_text(error)));
    if (threads.size() > kMostThreadsWithPages) {
        notes_.push_back(fmt::format("Page faults are followed in the first {} threads only.", kMostThreadsWithPages));
    }
}

void Trace::measure_code_sizes(Instant time) {
    const Instant start = now();
    const auto mappings = read_mappings(target_.live_thread);
    // Reading the mappings takes the process's mmap lock, so a long list is read more rarely.
    next_code_measurement_ = start + std::max<Duration>(std::chrono::seconds(5), (now() - start) * 2000);
    if (!mappings || mappings->empty() || !context_.programs.runs(target_.pid, target_.image)) return;
    const CodeSizes sizes = measure_code(*mappings);
    timeline_.set(TimelineRecorder::kJitCodeBytes, time, sizes.jit_bytes);
    timeline_.set(TimelineRecorder::kLoadedImageBytes, time, sizes.image_bytes);
}

void Trace::tend(Instant time) {
    if (counting_ && code_->take_changed()) {
        const auto files = code_->files();
        explain(files);
        if (heap_) heap_->probe(files);
    }
    if (counting_ && !tried_pages_ && (context_.options.pages || (heap_ && heap_->gave_up()))) link_page_faults();
    if (heap_) heap_->tend(time);
    if (time >= next_code_measurement_) measure_code_sizes(time);
    lost_pages_ = context_.programs.slots()[target_.slot].lost_pages;
}

void Trace::follow_thread(Instant time, Pid thread) {
    target_.live_thread = thread;
    code_->set_live_thread(thread);
    if (!heap_ || !heap_->active()) return;
    // A multi link still fires for the other threads, but can place no breakpoint, nor defend one that it has placed.
    const bool may_last = !context_.options.budget && context_.programs.features().probes != ProbeMechanism::PerfEvent;
    if (may_last && code_->has_all_breakpoints()) return;
    heap_->lose_sight(time, "its main thread has ended, and the kernel's probes follow that thread");
}

void Trace::stop_counting() {
    counting_ = false;
    if (heap_) heap_->remove_probes();
    context_.programs.slots()[target_.slot].image = 0;
}

void Trace::finish(Instant time) {
    stop_counting();
    if (heap_) heap_->finish(time);
    lost_pages_ = context_.programs.slots()[target_.slot].lost_pages;
    page_links_.clear();
    names_.jit->close();
    code_.reset();
    stacks_.forget_ids();
}

void Trace::describe(Process& process, Instant time, FrameNamer* namer) const {
    const auto stack_of = [&](SiteId site) {
        return namer != nullptr ? namer->number(stacks_.stack(site), names_) : Stack();
    };
    process.tracing = running() && (!page_links_.empty() || (heap_ && heap_->active()));
    process.notes.insert(process.notes.end(), notes_.begin(), notes_.end());
    if (heap_) {
        const bool too_brief = heap_->has_probes() || why_no_allocator_.empty();
        process.untraced_reason = too_brief ? "it ended before its probes were in place" : why_no_allocator_;
        heap_->describe(process, time, stack_of);
    }
    if (process.heap) {
        process.untraced_reason.reset();
        if (is_go_)
            process.notes.emplace_back("Only the C heap of this Go program is traced; --pages covers the Go heap too.");
        if (namer == nullptr) process.heap->sites.clear();
    }
    if (!faulted_) return;
    process.pages = Pages{.lost_events = lost_pages_};
    if (namer == nullptr) return;
    for (const auto& [site, bytes] : *faulted_) {
        process.pages->sites.push_back({.stack = stack_of(site),
                                        .stack_end = std::string(stack_end_name(stacks_.stack(site).end)),
                                        .faulted_bytes = bytes});
    }
}

}  // namespace heaptap
