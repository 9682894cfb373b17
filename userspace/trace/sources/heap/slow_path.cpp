#include "trace/sources/heap/slow_path.h"

namespace heaptap {

SlowPath::SlowPath(SourceContext& context, TracedImage& subject)
    : context_(context), subject_(subject), switch_(std::make_shared<ProbeSwitch>(context, subject, METER_SLOW_PATH)) {}

void SlowPath::add(const MappedAllocator& allocator, ReturnProbes return_probes) {
    const ProbePlan& plan = *allocator.plan;
    const std::vector<Probe>& probes = plan.slow_path(return_probes).probes;
    if (probes.empty()) return;
    switch_->add(make_probe_group(allocator.file, plan.kind, probes, subject_.slot, probe_count_, METER_SLOW_PATH));
    probe_count_ += probes.size();
    for (const AddressRange& code : plan.inner_code)
        inner_frames_.push_back(
            {make_frame(raw(allocator.module), code.start), make_frame(raw(allocator.module), code.end)});
    if (started_) context_.governor->widen(id());
}

void SlowPath::start() {
    if (!switch_ || probe_count_ == 0 || std::exchange(started_, true)) return;
    context_.governor->add(id(), switch_, {.cpu_share = context_.proc.cpu_share(subject_.pid)});
}

void SlowPath::follow_thread() {
    switch_->set_thread(subject_.live_thread);
    if (started_) context_.governor->widen(id());
}

void SlowPath::remove() {
    context_.governor->remove(id());
    switch_.reset();
}

std::optional<SiteId> SlowPath::caller_site(StackId id) {
    const SiteId site = subject_.stacks.site_of(id);
    subject_.stacks.release(id);
    if (const auto known = caller_sites_.find(site); known != caller_sites_.end()) return known->second;
    RawStack stack = subject_.stacks.stack(site);
    const auto is_inner = [&](RawFrame frame) {
        return std::ranges::any_of(inner_frames_, [&](const AddressRange& code) { return code.contains(frame); });
    };
    stack.frames.erase(stack.frames.begin(), std::ranges::find_if_not(stack.frames, is_inner));
    // As a window opens or closes, the entry's return probe hides the caller.
    if (stack.frames.empty() || (stack.frames.size() == 1 && stack.end != STACK_ROOT)) return std::nullopt;
    return caller_sites_[site] = subject_.stacks.site_of(std::move(stack));
}

}  // namespace heaptap
