#include "daemon/collector.h"

#include <fmt/core.h>
#include <malloc.h>

#include "base/text.h"
#include "daemon/answers.h"
#include "daemon/metrics/kernel_metrics.h"
#include "daemon/naming.h"

namespace heaptap {
namespace {

constexpr Duration kEndedInterval = std::chrono::seconds(1);
/// How often to collect without a scrape. This also loads new programs' debug data ahead of the next one.
constexpr Duration kRunningInterval = std::chrono::seconds(30);
constexpr Duration kTrimInterval = std::chrono::seconds(5);
constexpr int kSlackBytes = 512 << 10;

}  // namespace

Collector::Collector(Investigation& investigation, Metrics metrics)
    : investigation_(investigation), metrics_(std::move(metrics)), collected_(now()), thread_([this] { run(); }) {}

Collector::~Collector() {
    stop_.ring();
    thread_.join();
}

Exposition Collector::collect() {
    const std::scoped_lock lock(mutex_);
    const Instant deadline = now() + kMaxNamingForMetrics;
    collect_ended(deadline);
    const Snapshot running =
        answers_of(investigation_,
                   {.images = SnapshotRequest::Images::Running, .timelines = false, .naming = naming_until(deadline)});
    collected_ = now();
    Exposition out = metrics_.record_running(running, collected_);
    expose_accounts(running, metrics_.limits(), out);
    return out;
}

void Collector::collect_ended(Instant deadline) {
    const Snapshot ended = answers_of(
        investigation_,
        {.images = SnapshotRequest::Images::NewlyEnded, .timelines = false, .naming = naming_until(deadline)});
    if (!ended.processes.empty()) metrics_.record_ended(ended, now());
}

void Collector::run() {
    // Pin both thresholds: glibc raises them as it frees large blocks, and malloc_trim does not shrink thread arenas.
    mallopt(M_MMAP_THRESHOLD, kSlackBytes);
    mallopt(M_TRIM_THRESHOLD, kSlackBytes);
    Instant trimmed = now();
    while (!wait_readable({stop_.fd()}, kEndedInterval)) {
        try {
            std::unique_lock lock(mutex_);
            const bool overdue = now() - collected_ >= kRunningInterval;
            if (!overdue) collect_ended(now() + kMaxNamingForMetrics);
            lock.unlock();
            if (overdue) collect();
        } catch (const std::exception& error) {
            std::fputs(fmt::format("heaptap: cannot update the metrics: {}\n", printable(error.what())).c_str(),
                       stderr);
        }
        // Otherwise glibc would keep the memory of the largest snapshot so far.
        if (now() - trimmed >= kTrimInterval) {
            malloc_trim(0);
            trimmed = now();
        }
    }
}

}  // namespace heaptap
