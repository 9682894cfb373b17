#include "trace/ledger/timeline_recorder.h"

#include <algorithm>

namespace heaptap {

TimelineRecorder::TimelineRecorder(Instant start, Duration interval, std::size_t capacity)
    : start_(start), interval_(interval), capacity_(capacity), last_interval_end_(start + interval), intervals_(1) {}

// A time in the past counts toward the latest interval, so that a late event cannot rewrite history.
TimelineRecorder::Interval& TimelineRecorder::reach(Instant time) {
    while (time >= last_interval_end_) {
        if (intervals_.size() >= capacity_ && intervals_.size() % 2 == 0) {
            for (std::size_t index = 0; 2 * index < intervals_.size(); index++) {
                Interval merged = intervals_[2 * index];
                const Interval& second = intervals_[2 * index + 1];
                for (std::size_t gauge = 0; gauge < kGauges; gauge++) {
                    merged.peaks.at(gauge) = std::max(merged.peaks.at(gauge), second.peaks.at(gauge));
                }
                merged.allocated_bytes += second.allocated_bytes;
                intervals_[index] = merged;
            }
            intervals_.resize(intervals_.size() / 2);
            interval_ *= 2;
        }
        intervals_.push_back(current_);
        last_interval_end_ += interval_;
    }
    return intervals_.back();
}

void TimelineRecorder::set(Gauge gauge, Instant time, std::optional<Bytes> value) {
    note_peak(gauge, time, value.value_or(kUnmeasured));
    current_.peaks.at(gauge) = static_cast<std::int64_t>(value.value_or(kUnmeasured));
}

void TimelineRecorder::note_peak(Gauge gauge, Instant time, Bytes value) {
    std::int64_t& peak = reach(time).peaks.at(gauge);
    peak = std::max(peak, static_cast<std::int64_t>(value));
}

void TimelineRecorder::add_allocated(Instant time, double bytes) { reach(time).allocated_bytes += bytes; }

void TimelineRecorder::spread_allocated(Instant since, Instant time, double bytes) {
    if (since >= time) return add_allocated(time, bytes);
    reach(time);
    Instant end = last_interval_end_;
    for (auto interval = intervals_.rbegin(); interval != intervals_.rend() && end > since;
         ++interval, end -= interval_) {
        const Duration overlap = std::min(end, time) - std::max(end - interval_, since);
        interval->allocated_bytes += bytes * std::max(0.0, seconds(overlap) / seconds(time - since));
    }
}

Timeline TimelineRecorder::finish(Instant end) const {
    TimelineRecorder whole = *this;
    whole.reach(end);
    Timeline timeline{.start = to_wall_time(start_), .interval_seconds = seconds(whole.interval_)};
    for (const Interval& interval : whole.intervals_) {
        const auto peak = [&](Gauge gauge) {
            const std::int64_t value = interval.peaks.at(gauge);
            return value == kUnmeasured ? std::nullopt : std::optional<Bytes>(value);
        };
        TimelinePoint point{.live_bytes = peak(kLiveBytes),
                            .rss_bytes = peak(kRssBytes),
                            .jit_code_bytes = peak(kJitCodeBytes),
                            .loaded_image_bytes = peak(kLoadedImageBytes)};
        // The last interval is unfinished. Count at least a quarter of it, since a sliver would give a wild rate.
        Duration length = whole.interval_;
        if (&interval == &whole.intervals_.back())
            length = std::max(length / 4, length - (whole.last_interval_end_ - end));
        if (point.live_bytes) point.allocated_bytes_per_second = interval.allocated_bytes / seconds(length);
        timeline.points.push_back(point);
    }
    return timeline;
}

}  // namespace heaptap
