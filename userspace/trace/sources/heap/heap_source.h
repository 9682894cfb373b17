#pragma once

#include <optional>
#include <set>
#include <unordered_map>

#include "trace/sources/heap/block_watch.h"
#include "trace/sources/heap/heap_probes.h"

namespace heaptap {

/// Attributes heap blocks to the stacks that allocated them: the probes, their windows and the ledger.
class HeapSource final : public SampleSource {
  public:
    HeapSource(SourceContext& context, TracedImage& subject);
    ~HeapSource() override { probes_.remove(); }

    void handle(const Event& event) override;
    void handle_window(const WindowChange& change) override;
    void handle_spill(const Spill& spill) override;
    void handle_code(const CodeSummary& code) override;
    void handle_hold(Pid held) override;
    void handle_thread_change() override;
    void tend(Instant time) override;
    void list_witnesses(std::vector<Witness>& witnesses) const override;
    [[nodiscard]] bool needs_looks() const override { return !ended_ && (windowed() || seemed_to_grow_); }
    void handle_look(const SampledLook& sampled, const SizeClassHistory& classes) override;
    void stop_counting() override { probes_.remove(); }
    void finish(Instant time, Ending ending) override;

    [[nodiscard]] bool active() const override { return probes_.any() && !ended_; }
    [[nodiscard]] bool paused() const override { return ended_ || (windowed() && !open_since_); }
    [[nodiscard]] bool needs_mapping_records() const override { return !ended_ && !windowed(); }
    void describe(Process& process, Instant time, const StackOf& stack_of) const override;

  private:
    /// A copy of the slot's counters, since the slot is reused by a later trace.
    struct Counters {
        std::array<std::uint64_t, LOSS_REASONS> lost{};
        std::uint64_t hits = 0;
        std::uint64_t spilled = 0;
        Duration cost{};
        std::uint32_t interval = 0;
    };
    /// Sums over the tracked blocks, each at the weight of its sample.
    struct Rounding {
        double requested = 0;
        double added = 0;
        std::int64_t unknown_blocks = 0;
    };

    /// From the latest look at the allocator's tables.
    struct TableFacts {
        double rounding_bytes = 0;
        double named_growth = 0;
        double unnamed_growth = 0;
        bool holds_samples = true;
    };

    [[nodiscard]] bool windowed() const { return ledger_ && ledger_->windowed(); }
    void open_window(const WindowChange& change);
    void close_window(const WindowChange& change);
    void admit_gap(std::string reason);
    [[nodiscard]] bool keeps_witnesses() const { return context_.options.budget || !from_start_; }
    void count_rounding(const block_entry& block, int sign);
    void adjust_sampling();
    void read_counters();
    void read_cpu_time(Instant time);
    void end(Instant time);

    [[nodiscard]] std::string why_untraced() const;
    [[nodiscard]] std::vector<std::string> notes() const;
    [[nodiscard]] std::vector<BlindSpot> blind_spots() const;
    [[nodiscard]] std::optional<BlindSpot> blind_spot_of_tables() const;
    [[nodiscard]] Heap totals(Instant time) const;

    SourceContext& context_;
    TracedImage& subject_;
    trace_slot& slot_;
    HeapProbes probes_;
    BlockWatch watch_;
    std::string why_no_allocator_;
    const Runtime* runtime_ = nullptr;
    bool from_start_ = false;
    bool offered_start_ = false;

    std::optional<HeapLedger> ledger_;  // exists once the first window has opened
    std::set<AllocatorKind> allocators_used_;
    std::size_t blocks_tracked_exactly_ = 0;
    Rounding rounding_;
    bool seemed_to_grow_ = false;  // also true if it only replaces blocks that are older than the trace
    std::optional<TableFacts> tables_;
    std::unordered_map<StackId, spill_entry> spills_seen_;

    Instant started_;
    Instant cpu_time_due_;
    std::optional<Instant> open_since_;
    Duration covered_{};
    std::optional<Instant> ended_;
    std::optional<RssMovement> rss_at_end_;
    Duration cpu_at_start_{};
    Duration cpu_{};
    Counters counters_;
    std::uint64_t unplanned_gaps_ = 0;
    std::optional<std::string> trouble_;
};

}  // namespace heaptap
