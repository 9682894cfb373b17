#include "trace/ledger/rss_history.h"

#include <algorithm>
#include <cmath>

namespace heaptap {
namespace {

std::int64_t difference(Bytes after, Bytes before) { return static_cast<std::int64_t>(after - before); }

RssChange split_change(const RssParts& before, const RssParts& after, const std::optional<Heap>& heap) {
    RssChange change{.total_bytes = difference(after.total(), before.total()),
                     .other_anonymous_bytes = difference(after.anonymous_bytes, before.anonymous_bytes),
                     .file_bytes = difference(after.file_bytes, before.file_bytes),
                     .shared_bytes = difference(after.shared_bytes, before.shared_bytes)};
    if (!heap) return change;
    const std::int64_t anonymous = change.other_anonymous_bytes;
    const auto live = static_cast<std::int64_t>(heap->live_bytes);
    change.live_heap_bytes = live;
    // Live blocks beyond what anonymous memory has gained did not add to RSS.
    change.unexplained_bytes = std::min<std::int64_t>(0, std::max<std::int64_t>(anonymous, 0) - live);
    change.other_anonymous_bytes = anonymous - live - change.unexplained_bytes;
    return change;
}

}  // namespace

void RssHistory::record(Instant time, const rss_reading& reading) {
    const RssParts parts{
        .anonymous_bytes = reading.anonymous, .file_bytes = reading.file, .shared_bytes = reading.shared};
    // A new high-water mark reveals a spike, however brief, since the previous reading.
    if (latest_ && reading.max > max_) timeline_.note_peak(TimelineRecorder::kRssBytes, time, reading.max);
    timeline_.set(TimelineRecorder::kRssBytes, time, parts.total());
    while (clock_.due(time)) {
        // Interpolate the readings that were missed, as during a stall.
        const double way =
            latest_ && time > latest_time_ ? seconds(clock_.next() - latest_time_) / seconds(time - latest_time_) : 1;
        const RssParts before = latest_.value_or(parts);
        trend_.record(clock_, std::lerp(before.total(), parts.total(), way));
        anonymous_trend_.record(clock_, std::lerp(before.anonymous_bytes, parts.anonymous_bytes, way));
        clock_.tick();
    }
    max_ = std::max<Bytes>(max_, reading.max);
    latest_ = parts;
    latest_time_ = time;
    if (!baseline_) baseline_ = parts;
}

std::optional<RssMovement> RssHistory::movement() const {
    if (!latest_) return std::nullopt;
    return RssMovement{.anonymous_bytes = latest_->anonymous_bytes,
                       .anonymous_change = difference(latest_->anonymous_bytes, baseline_->anonymous_bytes),
                       .shared_change = difference(latest_->shared_bytes, baseline_->shared_bytes),
                       .anonymous_growth = anonymous_trend_.growth(clock_),
                       .includes_start_up = baseline_ == RssParts{}};
}

void RssHistory::describe(Process& process) const {
    if (!latest_) return;
    process.rss_bytes = latest_->total();
    process.rss_parts = latest_;
    process.max_rss_bytes = max_;
    process.rss_growth_bytes_per_second = growth();
    process.rss_change = split_change(*baseline_, *latest_, process.heap);
}

}  // namespace heaptap
