#pragma once

#include <algorithm>

#include "daemon/metrics/metrics.h"
#include "support/daemon/scrape.h"

namespace heaptap::test {

/// Plays the tracer and the clock for a Metrics. Every function is one site.
class FakeHost {
  public:
    explicit FakeHost(const MetricLimits& limits = {}) : metrics_(limits) {}

    /// The reference is valid until the next start or end.
    Process& start(const std::string& comm, Bytes rss = 4096) {
        const int id = ++last_id_;
        running().push_back({.pid = Pid{id},
                             .image_id = static_cast<ImageId>(id),
                             .comm = comm,
                             .rss_bytes = rss,
                             .max_rss_bytes = rss});
        return running().back();
    }

    Process& trace(Process& process) {
        process.tracing = true;
        process.heap = Heap{.trace_id = static_cast<TraceId>(++last_id_)};
        return process;
    }

    Site& allocate(Process& process, const std::string& function, Bytes bytes, Bytes kept) {
        std::vector<Frame>& frames = snapshot_.frames;
        const Frame frame{.function = function};
        const Stack stack{static_cast<FrameId>(std::ranges::find(frames, frame) - frames.begin())};
        if (raw(stack[0]) == frames.size()) frames.push_back(frame);

        std::vector<Site>& sites = process.heap->sites;
        auto site = std::ranges::find(sites, stack, &Site::stack);
        if (site == sites.end()) site = sites.insert(site, {.stack = stack});
        site->allocations++;
        site->allocated_bytes += bytes;
        site->live_bytes += kept;
        sum_sites(*process.heap);
        return *site;
    }

    void end(const Process& process, ProcessState state = ProcessState::Exited) {
        Snapshot ended{.frames = snapshot_.frames, .processes = {process}};
        ended.processes[0].state = state;
        ended.processes[0].tracing = false;
        running().erase(running().begin() + (&process - running().data()));
        metrics_.record_ended(ended, time_);
    }

    Frame& frame_of(const Site& site) { return snapshot_.frames[raw(site.stack[0])]; }
    void wait(Duration length) { time_ += length; }
    std::vector<Process>& running() { return snapshot_.processes; }
    std::string text() { return metrics_.record_running(snapshot_, time_).text(); }
    Scrape scrape() { return Scrape(text()); }

  private:
    Metrics metrics_;
    Snapshot snapshot_;
    Instant time_{std::chrono::hours(1)};
    int last_id_ = 0;
};

}  // namespace heaptap::test
