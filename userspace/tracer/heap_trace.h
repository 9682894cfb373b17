#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "allocators/block_inspector.h"
#include "frames/process_code.h"
#include "ledger/heap_ledger.h"
#include "tracer/trace_context.h"

namespace heaptap {

/// The heap side of a trace: its probes, its windows and its ledger.
class HeapTrace {
  public:
    HeapTrace(const TraceContext& context, const TraceTarget& target, StackTable& stacks, TimelineRecorder& timeline,
              std::optional<TraceId> forked_from);

    /// Probes every allocator among the files that is not probed yet.
    void probe(const std::vector<std::shared_ptr<LoadedFile>>& files);
    /// Says that the process has been held still since it began, or since its loader mapped more code.
    void claim_start();

    void handle(const Event& event);
    void handle(const WindowChange& change);
    void handle(Instant time, StackId stack, const spill_entry& totals);
    /// Once a round, after the events up to `time`.
    void tend(Instant time);
    void inspect_all();
    /// Stops the counting at once. The events before must still be handled, and then `finish` called.
    void remove_probes() const;
    void finish(Instant time);
    /// For probes that have stopped firing.
    void lose_sight(Instant time, std::string reason);

    [[nodiscard]] bool has_probes() const { return probe_count_ > 0; }
    [[nodiscard]] bool windowed() const { return ledger_ && ledger_->windowed(); }
    [[nodiscard]] bool paused() const { return windowed() && !open_since_; }
    [[nodiscard]] bool gave_up() const { return gave_up_; }
    [[nodiscard]] bool active() const { return has_probes() && !ended_; }
    /// Fills the heap, or the reason for its absence if that lies here. `stack_of` gives a site its stack.
    void describe(Process& process, Instant time, const std::function<Stack(SiteId)>& stack_of) const;

  private:
    void inspect(Survivors::Scope scope);
    void read_counters();
    [[nodiscard]] std::uint32_t sampling_interval() const;
    [[nodiscard]] std::string allocator_name() const;

    const TraceContext& context_;
    const TraceTarget& target_;
    trace_slot& slot_;
    StackTable& stacks_;
    TimelineRecorder& timeline_;
    std::optional<TraceId> forked_from_;

    std::set<ModuleId> probed_;
    std::map<AllocatorKind, std::string> allocators_;
    std::set<AllocatorKind> allocators_used_;
    std::uint32_t probe_count_ = 0;
    bool held_ = false;
    bool offered_start_ = false;

    std::optional<HeapLedger> ledger_;  // from the first window on
    BlockInspector inspector_;
    bool inspection_due_ = false;
    std::unordered_map<StackId, spill_entry> spills_seen_;

    Instant started_;
    std::optional<Instant> open_since_;
    Duration covered_{};
    std::optional<Instant> ended_;
    Duration cpu_at_start_{};
    Duration cpu_{};
    trace_slot counters_{};  // as last read, since the slot itself passes to another trace
    std::uint64_t blind_spells_ = 0;
    bool gave_up_ = false;
    std::optional<std::string> trouble_;
};

}  // namespace heaptap
