// Estimates the live heap of a process whose frees go unseen between windows. docs/accuracy.md explains the method.
#pragma once

#include <array>
#include <functional>
#include <unordered_map>
#include <vector>

#include "base/clock.h"
#include "base/inspection.h"
#include "ledger/amount.h"
#include "ledger/stack_table.h"

namespace heaptap {

struct TrackedBlock {
    std::uint64_t address = 0;
    block_entry entry{};
};

using Inspector = std::function<Inspection(const TrackedBlock&)>;

/// Progress is the process's CPU time without what the probes took. Unlike wall time, it advances with the work done,
/// whether the probes slow the process down or merely shorten its idle time.
using Progress = Duration;

class Survivors {
  public:
    struct Estimate {
        Amount live;
        double unknown_bytes = 0;
    };

    void add(SiteId site, const TrackedBlock& block);
    /// A free that was seen.
    void remove(const TrackedBlock& block);

    /// The blocks born since `cohort_start` also stand for those born during the gap that begins now.
    void close_window(Instant cohort_start, Progress length);
    /// The gap so far is `length` long, and saw `factor` times the allocations of the cohort.
    void extend_gap(Progress length, double factor);
    void open_window() { open_ = true; }

    enum class Scope : std::uint8_t { Due, All };
    /// The youngest first: their fingerprint must be taken before they can be replaced.
    [[nodiscard]] std::vector<TrackedBlock> due_blocks(Scope scope) const;
    /// Returns the blocks that turned out to be dead, and forgets them.
    std::vector<TrackedBlock> inspect(const Inspector& inspector, Scope scope);

    [[nodiscard]] std::unordered_map<SiteId, Estimate> estimate() const;
    [[nodiscard]] std::size_t size() const { return blocks_.size(); }

  private:
    enum Evidence : std::uint8_t {
        kUnchanged,  // allocated, and as it was
        kRewritten,  // allocated, and changing: either still in use or let out again and again
        kDoubtful,   // wholly changed once, or not to be inspected
        kEvidenceKinds,
    };
    static constexpr std::size_t kAgeClasses = 12;

    struct Block {
        block_entry entry{};
        SiteId site{};
        std::uint32_t first_gap = 0;     // the number of gaps before its birth
        std::uint32_t inspected_at = 0;  // the number of gaps at its last inspection; 0 if it has had none
        float scale = 1;                 // how many blocks it stands for, the unseen ones of its gap included
        Progress unseen_at_birth{};
        Fingerprint fingerprint{};
        std::uint8_t whole_changes = 0;  // in a row
        Evidence evidence = kUnchanged;
        bool inspected_while_open = false;
        bool in_cohort = false;
    };

    /// How fast old blocks that look alive are nevertheless seen to be freed.
    struct Mortality {
        std::array<double, kAgeClasses> frees{};
        std::array<double, kAgeClasses> seen_seconds{};
        double found_dead = 0;  // by inspection
        double unseen_seconds = 0;
    };
    struct SiteRecord {
        std::array<Mortality, kEvidenceKinds> mortality;
        std::uint32_t alarmed_at = 0;  // when an old block was last found dead, which others often share
    };

    [[nodiscard]] std::uint32_t gaps_lived(const Block& block) const { return gaps_ - block.first_gap; }
    [[nodiscard]] std::size_t age_class(const Block& block) const;
    [[nodiscard]] bool due(const Block& block) const;
    [[nodiscard]] double survival_chance(const Block& block) const;
    [[nodiscard]] double scale_of(const Block& block) const { return block.in_cohort ? 1 + gap_factor_ : block.scale; }
    static void weigh_contents(Block& block, const Inspection& inspection, bool after_a_gap);
    bool judge(Block& block, const Inspection& inspection);

    std::unordered_map<std::uint64_t, Block> blocks_;  // by address
    std::unordered_map<SiteId, SiteRecord> sites_;
    std::uint32_t gaps_ = 0;
    bool open_ = true;
    Progress unseen_before_gap_{};
    Progress gap_length_{};
    double gap_factor_ = 0;
};

}  // namespace heaptap
