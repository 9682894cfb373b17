#include "daemon/metrics/heap_group.h"

#include <algorithm>
#include <utility>

namespace heaptap {
namespace {

constexpr std::size_t kMaxBlindSpotCauses = 16;

constexpr MetricName kTraced{"heaptap_heap_traced_processes", "Processes whose heap is being traced."};
constexpr MetricName kLive{"heaptap_heap_live_bytes", "Bytes allocated while traced, and not freed."};
constexpr MetricName kPeak{"heaptap_heap_peak_bytes", "Most live bytes of one process in the last five minutes."};
constexpr MetricName kGrowth{"heaptap_heap_growth_bytes_per_second", "Lasting growth of live bytes."};
constexpr MetricName kUnknownFate{"heaptap_heap_unknown_fate_bytes",
                                  "Bytes that may have been freed while the budget paused the probes. Not in live."};
constexpr MetricName kBytes{"heaptap_heap_allocated_bytes_total", "Bytes allocated."};
constexpr MetricName kCalls{"heaptap_heap_allocations_total", "Allocations."};
constexpr MetricName kCaveat{"heaptap_heap_caveat",
                             "1 if the heap figures are sampled, windowed, incomplete or only since_attach."};
constexpr MetricName kBlindSpot{"heaptap_heap_blind_spot", "1 for each cause by which the heap figures miss memory."};
constexpr MetricName kBlindBytes{"heaptap_heap_blind_spot_bytes",
                                 "By how much the heap figures and the kernel's account differ, where that is known."};
constexpr MetricName kSiteInfo{"heaptap_callsite_info",
                               "1, with the file and line at which a function allocates most."};
constexpr MetricName kCoverage{"heaptap_coverage_ratio", "Share of time with probes in place, lowest of the group."};
constexpr MetricName kOverhead{"heaptap_overhead_ratio", "Share of time that probes add, highest of the group."};
constexpr MetricName kSiteLive{"heaptap_callsite_live_bytes", "Live bytes, by the function that allocated them."};
constexpr MetricName kSiteGrowth{"heaptap_callsite_growth_bytes_per_second",
                                 "Lasting growth of live bytes, by the function that allocated them."};
constexpr MetricName kSiteBytes{"heaptap_callsite_allocated_bytes_total", "Bytes allocated, by function."};
constexpr MetricName kSiteCalls{"heaptap_callsite_allocations_total", "Allocations, by function."};

}  // namespace

LiveShare& LiveShare::operator+=(const LiveShare& more) {
    if (more.place && (!place || std::tie(more.growth, more.bytes) > std::tie(growth, bytes))) place = more.place;
    bytes += more.bytes;
    if (more.growth) growth = growth.value_or(0) + *more.growth;
    return *this;
}

void HeapGroup::add_increases(const Heap& heap, const AllocatedByFunction& increases, std::size_t& room, Instant time) {
    last_seen_ = time;
    for (const auto& [function, increase] : increases) {
        const bool has_room = pending_.contains(function) || counters_.contains(function);
        const bool fits = has_room || room > 0;
        if (fits && !has_room) room--;
        pending_[fits ? function : std::string(kOther)] += increase;
    }
    if (!pending_marks_) pending_marks_ = Marks{};
    Marks& marks = *pending_marks_;
    marks.caveats.sampled |= heap.caveats.sampled;
    marks.caveats.windowed |= heap.caveats.windowed;
    marks.caveats.incomplete |= heap.caveats.incomplete || !heap.blind_spots.empty();
    marks.since_attach |= !heap.from_start;
    for (const BlindSpot& spot : heap.blind_spots) {
        const std::string cause = label_value(spot.cause);
        const bool fits = marks.blind_spots.size() < kMaxBlindSpotCauses || marks.blind_spots.contains(cause);
        std::optional<Bytes>& bytes = marks.blind_spots[fits ? cause : std::string(kOther)];
        if (spot.bytes) bytes = bytes.value_or(0) + *spot.bytes;
    }
}

void HeapGroup::add_ended(const Heap& heap, Instant time) {
    ended_peak_.note(time, heap.recent_peak_bytes.value_or(heap.live_bytes));
}

void HeapGroup::add_running(const Heap& heap, const LiveByFunction& functions) {
    gauges_.processes++;
    gauges_.peak_bytes = std::max({gauges_.peak_bytes, heap.live_bytes, heap.recent_peak_bytes.value_or(0)});
    if (heap.unknown_fate_bytes || !heap.caveats.windowed)
        gauges_.unknown_fate_bytes = gauges_.unknown_fate_bytes.value_or(0) + heap.unknown_fate_bytes.value_or(0);
    if (heap.coverage_ratio) {
        gauges_.lowest_coverage = std::min(gauges_.lowest_coverage.value_or(1), *heap.coverage_ratio);
    }
    gauges_.highest_overhead = std::max(gauges_.highest_overhead, heap.overhead_ratio);
    for (const auto& [function, share] : functions) {
        gauges_.live += share;
        gauges_.functions[function] += share;
    }
}

std::vector<HeapGroup::Candidate> HeapGroup::leaders(Ranking ranking, std::size_t count) {
    std::vector<Candidate> candidates;
    const auto consider = [&](const std::string& function, double figure) {
        if (figure > 0 && function != kOther) candidates.push_back({figure, function, this});
    };
    if (ranking == Ranking::Allocated) {
        for (const auto& [function, increase] : pending_) consider(function, static_cast<double>(increase.bytes));
    } else {
        for (const auto& [function, share] : gauges_.functions) {
            consider(function, ranking == Ranking::Live ? static_cast<double>(share.bytes) : share.growth.value_or(0));
        }
    }
    keep_largest(candidates, count);
    return candidates;
}

void HeapGroup::keep_largest(std::vector<Candidate>& candidates, std::size_t count) {
    std::ranges::stable_sort(candidates, std::greater(), &Candidate::figure);
    candidates.resize(std::min(count, candidates.size()));
}

void HeapGroup::promote(const std::string& function, bool may_add_counters, Instant time) {
    gauges_.promoted.insert(function);
    if (may_add_counters || counters_.contains(function)) counters_[function].promoted = time;
}

void HeapGroup::end_round(Instant time, Duration expiry) {
    // Freeze a counter for a while before removing it, so that every scraper sees its last increase.
    std::erase_if(counters_, [&](const auto& entry) { return time - entry.second.promoted > 2 * expiry; });
    for (const auto& [function, increase] : std::exchange(pending_, {})) {
        const auto counter = counters_.find(function);
        const bool counting = counter != counters_.end() && time - counter->second.promoted <= expiry;
        (counting ? counter->second.value : other_) += increase;
        total_ += increase;
    }

    LiveShare rest{.growth = gauges_.live.growth ? std::optional(0.0) : std::nullopt};
    std::erase_if(gauges_.functions, [&](const auto& entry) {
        const bool shown = gauges_.promoted.contains(entry.first) || counters_.contains(entry.first);
        if (!shown) rest += entry.second;
        return !shown;
    });
    rest.place.reset();
    gauges_.functions[std::string(kOther)] = rest;
    if (pending_marks_) marks_ = *std::exchange(pending_marks_, std::nullopt);
}

void HeapGroup::expose(const Group& group, Instant time, Exposition& out) const {
    const auto count = [&](const MetricName& calls, const MetricName& bytes, const Allocated& value,
                           std::initializer_list<Label> labels) {
        out.add(calls, static_cast<double>(value.calls), group, labels);
        out.add(bytes, static_cast<double>(value.bytes), group, labels);
    };
    count(kCalls, kBytes, total_, {});
    count(kSiteCalls, kSiteBytes, other_, {{"function", kOther}});
    for (const auto& [function, counter] : counters_) {
        count(kSiteCalls, kSiteBytes, counter.value, {{"function", function}});
    }

    out.add(kTraced, static_cast<double>(gauges_.processes), group);
    out.add(kCaveat, marks_.caveats.sampled, group, {{"caveat", "sampled"}});
    out.add(kCaveat, marks_.caveats.windowed, group, {{"caveat", "windowed"}});
    out.add(kCaveat, marks_.caveats.incomplete, group, {{"caveat", "incomplete"}});
    out.add(kCaveat, marks_.since_attach, group, {{"caveat", "since_attach"}});
    for (const auto& [cause, bytes] : marks_.blind_spots) {
        if (gauges_.processes == 0) break;
        out.add(kBlindSpot, 1, group, {{"cause", cause}});
        if (bytes) out.add(kBlindBytes, static_cast<double>(*bytes), group, {{"cause", cause}});
    }
    if (const auto ended = ended_peak_.highest(time); ended || gauges_.processes > 0) {
        add_seen(kPeak, static_cast<double>(std::max(ended.value_or(0), gauges_.peak_bytes)), group, out);
    }
    if (gauges_.processes > 0) expose_gauges(group, out);
}

/// Omits a 0 if there is a blind spot, since it would read as "none" when it means "not seen".
void HeapGroup::add_seen(const MetricName& metric, double value, const Group& group, Exposition& out,
                         std::initializer_list<Label> labels) const {
    if (value != 0 || marks_.blind_spots.empty()) out.add(metric, value, group, labels);
}

void HeapGroup::expose_gauges(const Group& group, Exposition& out) const {
    add_seen(kLive, static_cast<double>(gauges_.live.bytes), group, out);
    if (gauges_.unknown_fate_bytes) out.add(kUnknownFate, static_cast<double>(*gauges_.unknown_fate_bytes), group);
    if (gauges_.live.growth) add_seen(kGrowth, *gauges_.live.growth, group, out);
    if (gauges_.lowest_coverage) out.add(kCoverage, *gauges_.lowest_coverage, group);
    if (gauges_.highest_overhead) out.add(kOverhead, *gauges_.highest_overhead, group);
    for (const auto& [function, share] : gauges_.functions) {
        add_seen(kSiteLive, static_cast<double>(share.bytes), group, out, {{"function", function}});
        if (share.growth) add_seen(kSiteGrowth, *share.growth, group, out, {{"function", function}});
        if (!share.place || share.bytes == 0) continue;
        out.add(kSiteInfo, 1, group,
                {{"function", function}, {"file", share.place->file}, {"line", std::to_string(share.place->line)}});
    }
}

}  // namespace heaptap
