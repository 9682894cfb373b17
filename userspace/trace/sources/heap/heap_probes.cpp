#include "trace/sources/heap/heap_probes.h"

#include <fmt/format.h>

#include "system/arch/cpu.h"
#include "trace/sources/heap/moved_code.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxUnprobedNoted = 8;
constexpr std::uint32_t kMaxProbesInImage = 1 << 16;  // the range of probe_cookie::probe
// A program that is not held misses its first calls anyway, so an allocator loaded within this time is not late.
constexpr Duration kStartUpTime = std::chrono::seconds(1);
constexpr const char* kTryPages = "Trace again with --pages, which shows the code that first touches its memory.";

}  // namespace

HeapProbes::HeapProbes(SourceContext& context, TracedImage& subject)
    : context_(context),
      subject_(subject),
      switch_(std::make_shared<ProbeSwitch>(context, subject, METER_HEAP)),
      slow_path_(context, subject) {}

void HeapProbes::note_unprobed(const std::string& explanation, const std::string& next_step) {
    const BlindSpot spot{.cause = "unprobed_allocator", .explanation = explanation, .next_step = next_step};
    if (unprobed_.size() < kMaxUnprobedNoted && std::ranges::count(unprobed_, spot) == 0) unprobed_.push_back(spot);
}

void HeapProbes::note_hidden(const HiddenAllocator& hidden) {
    ProcessSettings settings{.compiled_in = hidden.settings};
    if (!hidden.settings.empty()) settings.environment = context_.proc.environment(subject_.live_thread);
    if (is_idle(hidden.name, settings)) return;
    note_unprobed(
        fmt::format("{} holds {}, whose functions have no symbols, so the probes cannot see what it allocates.",
                    hidden.path, hidden.name),
        "Install that file's debug symbols or name their folder with --debug-dir; or trace again with --pages.");
}

ReturnProbes HeapProbes::return_probes_for(const MappedAllocator& allocator, const CodeSummary& code) {
    const ProbePlan& plan = *allocator.plan;
    if (allocator_of(plan.kind).walks_stacks != nullptr) {
        ProcessSettings settings{.environment = context_.proc.environment(subject_.live_thread),
                                 .compiled_in = code.settings};
        if (const std::string link = options_link(plan.kind, plan.build); !link.empty())
            settings.options_link_target = context_.proc.link_target(subject_.live_thread, link);
        if (walks_stacks(plan.kind, plan.build, settings))
            context_.files_without_return_probes.insert(allocator.module);
    }
    const bool safe =
        context_.uprobes->return_probes_are_safe() && !context_.files_without_return_probes.contains(allocator.module);
    return safe ? ReturnProbes::Allowed : ReturnProbes::Forbidden;
}

bool HeapProbes::guard(const CodeSummary& code) {
    code_guard guard = guard_for(code);
    guard.trace = raw(subject_.trace);
    guard.slot = subject_.slot;
    return context_.kernel.set_breakpoints(subject_.slot, breakpoints_of(code)) &&
           context_.kernel.set_guard(subject_.pid, guard);
}

void HeapProbes::update(const CodeSummary& code, bool from_start) {
    if (removed_) return;
    for (const HiddenAllocator& hidden : code.hidden_allocators) note_hidden(hidden);
    for (const std::string& path : code.refused_files)
        note_unprobed(fmt::format("{} holds an allocator for which no safe probes were found.", path), kTryPages);
    if (!code.allocators.empty() && !guard(code)) {
        return note_unprobed("The table that keeps probes safe in programs that move their code is full.",
                             "Select fewer processes.");
    }

    const bool had_probes = any();
    const std::uint32_t count_before = probe_count_;
    for (const MappedAllocator& allocator : code.allocators) {
        const ProbePlan& plan = *allocator.plan;
        if (has_moved(allocator)) moved_allocator_ = plan.allocator;
        if (!seen_.emplace(allocator.module, plan.kind).second) continue;
        const ReturnProbes return_probes = return_probes_for(allocator, code);
        const ProbeSet& set = plan.choose(return_probes);
        if (!set.left_out.empty()) {
            note_unprobed(
                fmt::format("The calls of {} in {} cannot be probed.", fmt::join(set.left_out, ", "), allocator.path),
                kTryPages);
        }
        if (set.probes.empty()) continue;
        if (probe_count_ + set.probes.size() > kMaxProbesInImage) {
            note_unprobed("It has loaded more allocators than can be probed.", kTryPages);
            continue;
        }
        switch_->add(make_probe_group(allocator.file, plan.kind, set.probes, subject_.slot, probe_count_, METER_HEAP));
        slow_path_.add(allocator, return_probes);
        probe_count_ += set.probes.size();
        for (const TextRegion& region : allocator.text) {
            if (const auto address = region.address_of(set.probes.front().file_offset))
                first_breakpoints_.push_back(*address);
        }
        allocators_.try_emplace(plan.kind, ProbedAllocator{plan.allocator, plan.build, allocator.path});
        if (had_probes && (from_start || context_.clock.now() - first_probed_ > kStartUpTime))
            late_allocator_ = allocator.path;
    }

    if (probe_count_ == count_before) return;
    if (had_probes) return context_.governor->widen({subject_.trace});
    first_probed_ = context_.clock.now();
    const double cpu_share = context_.options.budget ? context_.proc.cpu_share(subject_.pid) : 1;
    context_.governor->add({subject_.trace}, switch_,
                           {.cpu_share = cpu_share, .exact = !context_.options.sample_bytes});
}

void HeapProbes::lend_to(Pid vfork_child) {
    if (removed_ || lent_.contains(vfork_child)) return;
    LinkSet set{};
    context_.proc.errands().run_unlocked([&] { set = switch_->lend_to(vfork_child); });
    lent_.emplace(vfork_child, set);
}

void HeapProbes::tend() {
    std::erase_if(lent_, [this](const auto& loan) {
        const bool over = removed_ || context_.kernel.image_of(loan.first) != ImageId{0};
        if (over) context_.uprobes->unlink(loan.second);
        return over;
    });
}

void HeapProbes::follow_thread() {
    if (removed_) return;
    slow_path_.follow_thread();
    switch_->set_thread(subject_.live_thread);
    context_.governor->widen({subject_.trace});
}

bool HeapProbes::are_in_place() const {
    const auto look = [open = context_.proc.memory(subject_.live_thread), addresses = first_breakpoints_] {
        const std::unique_ptr<MemoryReader> memory = open();
        return std::ranges::all_of(
            addresses, [&](std::uint64_t address) { return memory->value_at<CodeUnit>(address) == kBreakpoint; });
    };
    return context_.proc.ask(subject_.live_thread, look).value_or(false);
}

void HeapProbes::remove() {
    if (std::exchange(removed_, true)) return;
    slow_path_.remove();
    context_.governor->remove({subject_.trace});
    tend();
    if (context_.kernel.image_of(subject_.pid) == subject_.image) context_.kernel.set_guard(subject_.pid, std::nullopt);
    switch_.reset();
}

std::vector<BlindSpot> HeapProbes::blind_spots() const {
    std::vector<BlindSpot> spots = unprobed_;
    if (late_allocator_) {
        spots.push_back(
            {.cause = "unprobed_allocator",
             .explanation = fmt::format(
                 "It loaded {}, which has an allocator of its own, whose first calls came before the probes.",
                 *late_allocator_),
             .next_step = "Attach again, now that it is loaded."});
    }
    const auto copied = subject_.copied_allocator ? allocators_.find(*subject_.copied_allocator) : allocators_.end();
    if (const auto moved = copied != allocators_.end() ? copied->second.name : moved_allocator_) {
        spots.push_back(
            {.cause = "moved_code",
             .explanation = fmt::format(
                 "It has moved the code of its allocator ({}) to anonymous memory, as servers do to get huge pages, "
                 "and no probe can go there.",
                 *moved),
             .next_step = kTryPages});
    }
    return spots;
}

}  // namespace heaptap
