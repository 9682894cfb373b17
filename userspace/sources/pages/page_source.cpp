#include "sources/pages/page_source.h"

#include "base/error.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxThreadsWithPages = 2048;

}  // namespace

void PageSource::start() {
    std::vector<Pid> threads = context_.proc.threads(subject_.pid);
    if (threads.size() > kMaxThreadsWithPages) {
        notes_.push_back(fmt::format("Page faults are followed in the first {} threads only.", kMaxThreadsWithPages));
        threads.resize(kMaxThreadsWithPages);
    }
    int error = 0;
    for (const Pid thread : threads) {
        const auto link = [&kernel = context_.kernel, thread, slot = subject_.slot] {
            return kernel.link_page_faults(thread, slot);
        };
        Links links = context_.proc.ask(subject_.pid, link).value_or(Links{.error = ETIMEDOUT});
        if (links.error != 0 && links.error != ESRCH) error = links.error;
        std::ranges::move(links.descriptors, std::back_inserter(links_));
    }
    if (!links_.empty()) faulted_.emplace();
    if (error != 0)
        notes_.push_back(fmt::format("The page faults of some threads cannot be followed: {}.", errno_text(error)));
}

void PageSource::handle(const Event& event) {
    if (event.as<event_header>().kind != EVENT_PAGES) return;
    const auto pages = event.as<pages_event>();
    if (faulted_) (*faulted_)[subject_.stacks.site_of(StackId{pages.stack})] += pages.bytes;
    subject_.stacks.release(StackId{pages.stack});
}

void PageSource::tend(Instant /*time*/) {
    if ((context_.options.pages || subject_.heap_gave_up) && !std::exchange(started_, true)) start();
    lost_events_ = context_.kernel.slots()[subject_.slot].lost_pages;
}

void PageSource::finish(Instant time, Ending /*ending*/) {
    tend(time);
    links_.clear();
}

void PageSource::describe(Process& process, Instant /*time*/, const StackOf& stack_of) const {
    process.notes.insert(process.notes.end(), notes_.begin(), notes_.end());
    if (!faulted_) return;
    process.pages = Pages{.lost_events = lost_events_};
    if (!stack_of) return;
    for (const auto& [site, bytes] : *faulted_) {
        process.pages->sites.push_back({.stack = stack_of(site),
                                        .stack_end = std::string(stack_end_name(subject_.stacks.stack(site).end)),
                                        .faulted_bytes = bytes});
    }
}

}  // namespace heaptap
