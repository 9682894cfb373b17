#include "explain/investigation.h"

#include "explain/conclusion.h"
#include "system/helper/own_usage.h"
#include "trace/tracer/trace.h"
#include "trace/tracer/trace_policy.h"

namespace heaptap {
namespace {

LookLimits within(std::optional<double> budget, LookLimits limits) {
    limits.terms.budget = budget;
    return limits;
}

}  // namespace

Investigation::Investigation(TracerConfig config, InvestigationOptions options)
    : skip_frames_(std::move(options.skip_frames)),
      tracer_(std::in_place, config),
      looker_(*this, within(config.tracing.budget, std::move(options.looks))) {}

Investigation::Investigation(std::vector<Pid> pids, std::string why_no_stacks, InvestigationOptions options)
    : skip_frames_(std::move(options.skip_frames)),
      untraced_(std::in_place, std::move(pids), std::move(why_no_stacks)),
      looker_(*this, std::move(options.looks)) {}

bool Investigation::has_processes() {
    if (tracer_) return tracer_->running_images() > 0;
    untraced_->update();
    return !look_wishes().empty();
}

void Investigation::stop(Duration patience) {
    constexpr Duration kMaxWaitForLastLooks = std::chrono::seconds(2);
    if (!tracer_) return looker_.cancel();
    if (patience > Duration::zero()) finish_looks(std::min(patience / 2, kMaxWaitForLastLooks));
    looker_.cancel();
    tracer_->stop(patience);
}

Investigation::Case& Investigation::case_of(std::uint32_t id, bool is_explained) {
    Case& found = cases_[id];
    if (!std::exchange(found.is_explained, is_explained) && is_explained) {
        found.recorder.emplace();
        if (found.failure) found.recorder->note_failure(*found.failure);
    }
    return found;
}

void Investigation::forget_dropped_traces() {
    if (const std::scoped_lock lock(mutex_); cases_.size() <= cases_kept_ + cases_kept_ / 8) return;
    const std::set<TraceId> kept = tracer_->kept_traces();
    const TraceId newest = kept.empty() ? TraceId{} : *kept.rbegin();
    const std::scoped_lock lock(mutex_);
    std::erase_if(
        cases_, [&](const auto& item) { return TraceId{item.first} < newest && !kept.contains(TraceId{item.first}); });
    cases_kept_ = cases_.size();
}

std::vector<LookWish> Investigation::look_wishes() {
    std::vector<LookWish> wishes;
    if (tracer_) {
        forget_dropped_traces();
        wishes = tracer_->look_wishes();
    } else {
        const std::vector<Pid>& pids = untraced_->pids();
        for (std::uint32_t id = 0; id < std::min(pids.size(), TracePolicy::kMaxExplained); id++)
            wishes.push_back({.id = id, .pid = pids[id], .wants_graph = true});
    }
    const std::scoped_lock lock(mutex_);
    std::erase_if(wishes, [this](const LookWish& wish) { return case_of(wish.id, wish.wants_graph).is_over; });
    return wishes;
}

std::vector<Witness> Investigation::witnesses_for(std::uint32_t id) {
    std::vector<Witness> witnesses;
    if (tracer_) tracer_->with_trace(TraceId{id}, [&](const Trace& trace) { witnesses = trace.witnesses(); });
    return witnesses;
}

void Investigation::take_look(std::uint32_t id, const SampledLook& sampled) {
    bool is_valid = !tracer_;
    if (tracer_) tracer_->with_trace(TraceId{id}, [&](Trace& trace) { is_valid = trace.handle_look(sampled); });
    if (!is_valid) return;
    HostHooks hooks{.kernel_pages = suspects_kernel_};
    {
        const std::scoped_lock lock(mutex_);
        Case& seen = cases_[id];
        seen.failure.reset();
        if (!seen.is_explained) return;
        seen.recorder->add(sampled);
        hooks |= seen.recorder->useful_hooks();
    }
    read_own_usage();  // for the peak, while the helper is there
    if (tracer_) tracer_->with_trace(TraceId{id}, [&](Trace& trace) { trace.add_useful_hooks(hooks); });
}

void Investigation::take_failure(std::uint32_t id, const std::string& reason, bool for_good) {
    bool is_running = !tracer_;
    if (tracer_) {
        tracer_->with_trace(TraceId{id}, [&](Trace& trace) {
            trace.handle_failed_look(reason);
            is_running = true;
        });
    }
    if (!is_running) return;
    const std::scoped_lock lock(mutex_);
    Case& failed = cases_[id];
    failed.is_over = for_good;
    failed.failure = reason;
    if (failed.is_explained) failed.recorder->note_failure(reason);
}

Snapshot Investigation::record(SnapshotRequest request) {
    Snapshot snapshot{.time = to_wall_time(now())};
    if (tracer_) {
        request.add_to_traced = [this](Process& process, const TracedSamples& samples) {
            const std::scoped_lock lock(mutex_);
            if (!samples.is_explained && !cases_.contains(raw(samples.trace))) return;
            const Case& traced = case_of(raw(samples.trace), samples.is_explained);
            if (traced.recorder) traced.recorder->describe(process, samples.stack_of, samples.thread_of);
        };
        snapshot = tracer_->snapshot(request);
    } else {
        look_wishes();
        const std::scoped_lock lock(mutex_);
        for (const auto& [id, each] : cases_) {
            const Process unseen{.pid = untraced_->pids()[id]};
            each.recorder->describe(snapshot.processes.emplace_back(each.recorder->subject().value_or(unseen)), {});
        }
    }
    if (untraced_) untraced_->describe(snapshot, request.sites);
    read_limits(snapshot);
    const OwnUsage own = read_own_usage();
    for (Process& process : snapshot.processes) {
        if (process.cost)
            std::tie(process.cost->cpu_seconds, process.cost->peak_bytes) = std::pair(seconds(own.cpu), own.peak_bytes);
    }
    return snapshot;
}

Snapshot Investigation::snapshot(const SnapshotRequest& request) {
    Snapshot snapshot = record(request);
    conclude(snapshot, skip_frames_);
    return snapshot;
}

}  // namespace heaptap
