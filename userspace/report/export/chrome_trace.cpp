#include "report/export/chrome_trace.h"

#include <fmt/core.h>

#include <algorithm>

#include "base/timestamp.h"
#include "report/words/remarks.h"
#include "report/words/rss_change.h"
#include "report/words/warnings.h"
#include "report/words/wording.h"
#include "snapshot/json_writer.h"

namespace heaptap {
namespace {

WallTime end_of(const Process& process, const Snapshot& snapshot) { return process.ended.value_or(snapshot.time); }

WallTime earliest_time(const Snapshot& snapshot) {
    WallTime earliest = snapshot.time;
    for (const Process& process : snapshot.processes) {
        earliest = std::min(earliest, end_of(process, snapshot));
        if (process.timeline) earliest = std::min(earliest, process.timeline->start);
    }
    return earliest;
}

class ProcessEvents {
  public:
    ProcessEvents(JsonWriter& json, const Snapshot& snapshot, const Process& process, WallTime origin)
        : json_(json), snapshot_(snapshot), process_(process), origin_(origin), title_(process_title(process)) {}

    void write(WallTime end) {
        begin_event("M", "process_name", origin_);
        json_.key("name").string(title_);
        end_event();
        for (const Warning& warning : process_warnings(process_)) {
            begin_event("i", warning_line(warning), origin_);
            end_event();
        }
        if (const auto& timeline = process_.timeline) {
            for (std::size_t index = 0; index < timeline->points.size(); index++) {
                const WallTime time =
                    timeline->start + from_seconds(timeline->interval_seconds * static_cast<double>(index));
                write_point(timeline->points[index], time);
                end = std::max(end, time + std::chrono::microseconds(1));
            }
        }
        TimelinePoint last{.rss_bytes = process_.rss_bytes};
        if (process_.heap) last.live_bytes = process_.heap->live_bytes;
        write_point(last, end);
        write_totals(end);
    }

  private:
    void write_point(const TimelinePoint& point, WallTime time) {
        if (point == TimelinePoint{}) return;
        const std::string_view mark = process_.heap ? estimate_mark(process_.heap->caveats) : "";
        // Tracy names a plot by the key alone, over all processes, and shows it as memory if it ends in _bytes.
        const auto counter = [&](std::string_view prefix, std::string_view name, const auto& value) {
            if (value) json_.key(fmt::format("{} {}{}", title_, prefix, name)).number(*value);
        };
        begin_event("C", "memory", time);
        counter(mark, "live_bytes", point.live_bytes);
        counter("", "rss_bytes", point.rss_bytes);
        counter(mark, "allocated_bytes_per_second", point.allocated_bytes_per_second);
        counter("", "jit_code_bytes", point.jit_code_bytes);
        counter("", "loaded_image_bytes", point.loaded_image_bytes);
        end_event();
    }

    void write_totals(WallTime time) {
        begin_event("i", fmt::format("{}, {}", title_, state_text(process_)), time);
        json_.key("max_rss_bytes").number(process_.max_rss_bytes);
        json_.key("pss_bytes").number(process_.pss_bytes);
        if (const auto& heap = process_.heap) {
            json_.key("caveats").string(caveats_text(heap->caveats));
            json_.key("allocations").number(heap->allocations);
            json_.key("allocated_bytes").number(heap->allocated_bytes);
            json_.key("live_blocks").number(heap->live_blocks);
            json_.key("live_bytes").number(heap->live_bytes);
            json_.key("rounding_bytes").number(heap->rounding_bytes);
            json_.key("peak_bytes").number(heap->peak_bytes);
        }
        std::vector<std::string> remarks = process_remarks(snapshot_, process_);
        if (const auto before = predating_text(process_)) remarks.insert(remarks.begin(), sentence(*before));
        json_.key("remarks").strings(remarks);
        end_event();
    }

    /// Leaves the event's `args` open.
    void begin_event(std::string_view phase, std::string_view name, WallTime time) {
        json_.break_line();
        json_.begin_object();
        json_.key("ph").string(phase);
        json_.key("name").string(name);
        json_.key("pid").number(raw(process_.pid));
        json_.key("tid").number(raw(process_.pid));
        json_.key("ts").number((time - origin_) / std::chrono::microseconds(1));
        json_.key("args").begin_object();
    }

    void end_event() {
        json_.end_object();
        json_.end_object();
    }

    JsonWriter& json_;
    const Snapshot& snapshot_;
    const Process& process_;
    WallTime origin_;
    std::string title_;
};

}  // namespace

std::string to_chrome_trace(const Snapshot& snapshot) {
    const WallTime origin = earliest_time(snapshot);
    JsonWriter json;
    json.begin_object();
    json.key("traceEvents").begin_array();
    for (const Process& process : snapshot.processes)
        ProcessEvents(json, snapshot, process, origin).write(end_of(process, snapshot));
    json.end_array();
    json.key("otherData").begin_object();
    json.key("start").string(format_timestamp(origin));
    json.key("remarks").strings(snapshot_remarks(snapshot));
    json.end_object();
    json.end_object();
    return std::move(json).finish() + '\n';
}

}  // namespace heaptap
