// The heap samples that may still be live, kept as witnesses. Each weight is discounted by the chance that the block
// was freed unseen.
#pragma once

#include <array>
#include <optional>
#include <unordered_map>
#include <vector>

#include "heap/looks/witness.h"
#include "trace/ledger/weighted_amount.h"

namespace heaptap {

/// A short hash of each of a block's first words, 0 for a zero word. Contents are never kept.
using Fingerprint = std::array<std::uint16_t, 8>;
Fingerprint fingerprint_of(const std::array<std::uint64_t, 8>& words);

class SampleBook {
  public:
    /// Past this, the sites with the most samples keep every other one, at twice the weight.
    static constexpr std::size_t kMaxSamples = 8192;

    /// How many of a window's blocks get their fingerprint before it closes.
    static constexpr std::size_t kMaxReadInWindow = 256;

    // Call these two while a window is open, when every free is seen.
    void allocate(SiteId site, const TrackedBlock& block);
    void free(Instant time, const TrackedBlock& block);
    /// Returns the blocks that were still live, whose frees will not be seen.
    std::vector<TrackedBlock> close_window(Instant time);
    /// Scales up the last window's samples, to also stand for `factor` times as many in the gap after it.
    void cover_gap(double factor);

    void add_from_slow_path(SiteId site, const TrackedBlock& block);

    [[nodiscard]] std::vector<Witness> witnesses() const;
    /// Drops a witness that a look found to be freed.
    void forget(const Witness& witness);

    /// The samples born before `time` that have no fingerprint yet or, with `again`, those that have one.
    /// Those that have waited longest for a reading come first.
    [[nodiscard]] std::vector<Witness> to_read(Instant time, bool again) const;
    /// Some of the open window's blocks born before `time`. Their frees are still seen, so their fingerprints are
    /// certainly their own, however late a busy host lets heaptap notice that the window has closed.
    [[nodiscard]] std::vector<Witness> to_read_in_window(Instant time) const;
    void note_contents(const Witness& witness, const Fingerprint& fingerprint, Instant time);

  private:
    struct Sample {
        Witness witness;
        bool was_watched = false;  // seen live for far longer than its site's freed blocks lived
        bool awaits_gap = false;
        bool was_overwritten = false;
        std::optional<Fingerprint> fingerprint;
        Instant last_known_alive;
        Instant last_read;
        bool was_read_at_once = false;  // so the fingerprint cannot be that of the block's next owner
        bool was_checked = false;       // it has been read again, so it is in its site's Survival
    };

    struct OpenSample {
        SiteId site{};
        block_entry entry{};
        bool was_read = false;
    };

    struct EarlyReading {
        Witness witness;
        Fingerprint fingerprint{};
        Instant time;
    };

    /// Counts of the samples with a fingerprint that have since been read again or found gone.
    struct Survival {
        double checked = 0;
        double seen_gone = 0;
    };

    struct SiteRecord {
        double allocations = 0;  // within windows
        double frees = 0;
        double seconds_lived = 0;  // summed over the freed blocks
        unsigned thinnings = 0;
        Survival read_at_once;
        Survival read_late;
    };

    void keep(Sample sample);
    static double trust_in_late_samples(const SiteRecord& site);
    void note_survival(Sample& sample, bool is_gone);
    void erase(std::uint64_t address);
    void thin();
    Sample* find(const Witness& witness);

    std::unordered_map<std::uint64_t, OpenSample> in_window_;  // by address
    std::unordered_map<std::uint64_t, Sample> samples_;        // likewise
    std::vector<EarlyReading> read_in_window_;
    std::unordered_map<SiteId, SiteRecord> sites_;
};

}  // namespace heaptap
