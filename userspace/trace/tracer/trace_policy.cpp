#include "trace/tracer/trace_policy.h"

#include <algorithm>
#include <utility>

namespace heaptap {

bool TracePolicy::has_automatic_room() const {
    const auto automatic = [](const auto& item) {
        return item.second.running && item.second.reason == Reason::Growing;
    };
    return std::ranges::count_if(images_, automatic) < std::ptrdiff_t{kMaxAutomaticTraces};
}

bool TracePolicy::explain(Standing& standing, Instant until, std::size_t limit) {
    const auto is_explained = [](const auto& item) { return item.second.running && item.second.explained_until; };
    if (!standing.explained_until && std::cmp_greater_equal(std::ranges::count_if(images_, is_explained), limit))
        return false;
    standing.explained_until = std::max(until, standing.explained_until.value_or(until));
    return true;
}

void TracePolicy::begin(ImageId image, bool selected, std::optional<Origin> origin) {
    const auto before = origin ? images_.find(origin->image) : images_.end();
    const Standing inherited = before == images_.end() ? Standing{} : before->second;
    Standing& standing = images_[image];
    if (inherited.reason == Reason::Chosen || (selected && !rules_.on_request)) {
        standing.reason = Reason::Chosen;
        if (rules_.explain) explain(standing, Instant::max(), kMaxExplainedFromStart);
    } else if (inherited.reason == Reason::Growing && !origin->forked && has_automatic_room()) {
        // A forked child must show its own growth, or idle workers would use up the automatic traces.
        standing = {.reason = Reason::Growing, .grew_last = inherited.grew_last};
    }
}

void TracePolicy::observe(ImageId image, Instant time, bool selected, std::optional<double> growth) {
    Standing& standing = images_.at(image);
    if (standing.explained_until < time) standing.explained_until.reset();
    if (wants(image) && rules_.explain && growth > 0) explain(standing, Instant::max(), kMaxExplained);
    if (wants(image) && rules_.auto_trace && growth >= kGrowthWorthTracing)
        explain(standing, time + kCalmBeforeExplainingStops, kMaxExplainedUnasked);
    if (standing.reason == Reason::Chosen || standing.reason == Reason::Declined) return;
    const bool grows = rules_.auto_trace && growth >= kGrowthWorthTracing;
    if (selected && !rules_.on_request) {
        standing.reason = Reason::Chosen;
    } else if (grows && (standing.reason == Reason::Growing || has_automatic_room())) {
        standing.reason = Reason::Growing;
        standing.grew_last = time;
    } else if (time - standing.grew_last >= kCalmBeforeAutomaticStop) {
        standing.reason = Reason::None;
    }
}

void TracePolicy::request(ImageId image) { images_.at(image).reason = Reason::Chosen; }
bool TracePolicy::request_explanation(ImageId image, Instant until) {
    if (!explain(images_.at(image), until, rules_.explain ? kMaxExplained : kMaxExplainedOnRequest)) return false;
    request(image);
    return true;
}

void TracePolicy::decline(ImageId image) { images_.at(image) = {.reason = Reason::Declined}; }
void TracePolicy::end(ImageId image) { images_.at(image).running = false; }
void TracePolicy::forget(ImageId image) { images_.erase(image); }

bool TracePolicy::wants(ImageId image) const {
    const Reason reason = images_.at(image).reason;
    return reason == Reason::Chosen || reason == Reason::Growing;
}

}  // namespace heaptap
