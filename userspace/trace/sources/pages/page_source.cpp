#include "trace/sources/pages/page_source.h"

#include "base/error.h"
#include "bpf/sources/page_sampling.h"

namespace heaptap {
namespace {

// Applies at attach; threads that these start are followed too. A note reports any that are left out.
constexpr std::size_t kMaxThreadsWithPages = 2048;
// Below CHEAP_PAGE_LEVEL, more than this many stack walks in a period raise the sampling level.
constexpr std::int32_t kPageCredit = 256;
constexpr Duration kPageCreditPeriod = std::chrono::seconds(1);
constexpr Duration kMinTimeBetweenLooks = std::chrono::milliseconds(500);
constexpr Duration kMaxTimeBetweenLooks = std::chrono::seconds(15);
constexpr int kRestPerLook = 200;  // rest this many times as long as a check, since pagemap takes the mmap lock

static_assert(PageSamples::kMaxPages + PageSamples::kMaxThreadStacks <= SampleSource::kMaxWitnesses);

}  // namespace

PageSource::PageSource(SourceContext& context, TracedImage& subject)
    : context_(context), subject_(subject), slot_(context.kernel.slots()[subject.slot]), samples_(slot_.seed) {}

bool PageSource::governed() const {
    return !context_.options.pages && context_.options.budget && context_.governor != nullptr;
}

std::vector<FaultEvents> PageSource::open_events() {
    std::vector<Pid> threads = context_.proc.threads(subject_.pid);
    if (threads.size() > kMaxThreadsWithPages) {
        notes_.push_back(fmt::format("Page faults are followed in the first {} threads only.", kMaxThreadsWithPages));
        threads.resize(kMaxThreadsWithPages);
    }
    std::vector<FaultEvents> opened;
    int error = 0;
    for (const Pid thread : threads) {
        // Each thread takes two descriptors. Leave some for looks and files too.
        constexpr std::size_t kThreadsInBatch = 8;
        constexpr std::size_t kDescriptorsForBatch = 2 * kThreadsInBatch + 24;
        if (opened.size() % kThreadsInBatch == 0 && !context_.proc.has_spare_descriptors(kDescriptorsForBatch)) {
            notes_.push_back(
                fmt::format("The page faults of some threads are not followed: {}.", descriptor_shortage()));
            break;
        }
        const auto link = [&kernel = context_.kernel, thread] { return kernel.link_page_faults(thread); };
        FaultEvents events = context_.proc.ask(subject_.pid, link).value_or(FaultEvents{.error = ETIMEDOUT});
        if (events.error != 0 && events.error != ESRCH) error = events.error;
        if (!events.group.empty()) opened.push_back(std::move(events));
    }
    if (error != 0)
        notes_.push_back(fmt::format("The page faults of some threads cannot be followed: {}.", errno_text(error)));
    return opened;
}

void PageSource::start() {
    notes_.clear();
    std::vector<FaultEvents> events = open_events();
    if (events.empty()) return;
    switch_ = std::make_shared<FaultSwitch>(context_, subject_, std::move(events));
    slot_.pages = {.credit = kPageCredit, .counts_faulted = reported() ? 1U : 0U};
    if (const int error = context_.kernel.follow_pages(subject_.pid, subject_.slot))
        notes_.push_back(fmt::format("Page faults cannot be followed: {}.", errno_text(error)));
    if (const int error = context_.kernel.follow_ranges(subject_.slot)) {
        notes_.push_back(fmt::format("MAP_POPULATE, mlock, mremap and the start of threads cannot be followed: {}.",
                                     errno_text(error)));
    }
    if (governed()) {
        context_.governor->add({subject_.trace, METER_FAULTS}, switch_,
                               {.cpu_share = context_.proc.cpu_share(subject_.pid)});
    } else {
        switch_->set_window(1);
        switch_->place();
    }
}

void PageSource::stop() {
    if (!switch_) return;
    if (governed()) context_.governor->remove({subject_.trace, METER_FAULTS});
    switch_->set_window(0);
    context_.kernel.forget_pages(subject_.pid, subject_.slot);
    switch_.reset();
    samples_ = PageSamples(slot_.seed);
}

void PageSource::handle(const Event& event) {
    if (event.as<event_header>().kind != EVENT_PAGES) return;
    const auto pages = event.as<pages_event>();
    if (switch_) {
        const SiteId site = samples_.add(pages, subject_.stacks.site_of(StackId{pages.stack}));
        if (pages.faulted_bytes != 0) faulted_[site] += pages.faulted_bytes;
    }
    subject_.stacks.release(StackId{pages.stack});
}

void PageSource::handle_window(const WindowChange& change) {
    using Kind = WindowChange::Kind;
    if (change.id.meter != METER_FAULTS || !switch_) return;
    if (change.kind == Kind::Closed || change.kind == Kind::Dropped) {
        had_gaps_ |= reported();
        slot_.last_rss_pages = -1;  // so that no fault is charged for RSS gained in the gap
    } else if (change.kind == Kind::GaveUp) {
        notes_.emplace_back("The budget is too small even for page faults. Raise it, or trace with --pages.");
        followed_ = !faulted_.empty();
        resident_.reset();
        stop();
    }
}

// BPF raises the level in a burst of faults, and PageSamples does when full. This lowers it after a quiet period.
void PageSource::adjust_level(Instant time) {
    const std::atomic_ref level(slot_.pages.level);
    std::uint32_t in_kernel = level;
    std::uint32_t wanted = std::max(in_kernel, samples_.level());
    if (time >= next_credit_) {
        next_credit_ = time + kPageCreditPeriod;
        const std::int32_t unspent = std::atomic_ref(slot_.pages.credit).exchange(kPageCredit);
        const bool calm = unspent > kPageCredit * 3 / 4 || wanted > CHEAP_PAGE_LEVEL;
        if (wanted > 0 && calm && samples_.size() < PageSamples::kMaxPages / 4) wanted--;
    }
    if (level.compare_exchange_strong(in_kernel, wanted)) samples_.set_level(wanted);
}

void PageSource::check_pages(Instant time) {
    const Instant start = context_.clock.now();
    const auto ask = [thread = subject_.live_thread, open = context_.proc.memory(subject_.live_thread),
                      pages = samples_.queries()] {
        const std::unique_ptr<MemoryReader> memory = open();
        auto resident = residence_of(thread, *memory, pages);
        return std::pair(std::move(resident), memory->cost());
    };
    std::optional<std::vector<bool>> resident = std::vector<bool>();
    if (!samples_.empty()) {
        Duration cost{};
        std::tie(resident, cost) = context_.proc.ask(subject_.live_thread, ask).value_or(std::pair(std::nullopt, cost));
        charge_reading(context_, subject_, cost);
    }
    next_check_ =
        start + std::clamp((context_.clock.now() - start) * kRestPerLook, kMinTimeBetweenLooks, kMaxTimeBetweenLooks);
    // After an exec whose event has not been handled yet, pagemap describes the next image.
    const bool valid = resident && context_.kernel.image_of(subject_.pid) == subject_.image;
    resident_ = valid ? std::optional(samples_.settle(*resident, time)) : std::nullopt;
}

void PageSource::tend(Instant time) {
    const bool wanted = reported() || (subject_.explained && subject_.useful_hooks.pages);
    if (std::exchange(started_, wanted) != wanted) wanted ? start() : stop();
    if (!switch_) return;
    followed_ = reported();
    slot_.pages.counts_faulted = followed_ ? 1 : 0;
    lost_events_ = slot_.lost_pages;
    adjust_level(time);
    if (context_.clock.now() >= next_check_) check_pages(time);
}

void PageSource::finish(Instant time, Ending ending) {
    if (!switch_) return;
    lost_events_ = slot_.lost_pages;
    resident_.reset();
    if (ending == Ending::Stopped && followed_) {
        adjust_level(time);
        check_pages(time);
    }
    stop();
}

void PageSource::describe(Process& process, Instant /*time*/, const StackOf& stack_of) const {
    process.notes.insert(process.notes.end(), notes_.begin(), notes_.end());
    if (!followed_) return;
    if (had_gaps_) {
        process.notes.emplace_back(
            "To hold the budget, page faults were followed only part of the time, so their bytes are too low. --pages "
            "follows them all.");
    }
    process.pages = Pages{.lost_events = lost_events_};
    if (!stack_of) return;
    std::map<SiteId, PageSite> sites;
    for (const auto& [site, bytes] : faulted_) sites[site].faulted_bytes = bytes;
    if (resident_) {
        for (auto& [site, figures] : sites) figures.resident_bytes = 0;
        for (const auto& [site, bytes] : *resident_) sites[site].resident_bytes = bytes;
    }
    for (auto& [site, figures] : sites) {
        figures.stack = stack_of(site);
        figures.stack_end = stack_end_name(subject_.stacks.stack(site).end);
        figures.thread = subject_.stacks.stack(site).thread_name();
        process.pages->sites.push_back(std::move(figures));
    }
}

}  // namespace heaptap
