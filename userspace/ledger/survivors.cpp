#include "ledger/survivors.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <numeric>

namespace heaptap {
namespace {

constexpr std::size_t kInspectionsPerRound = 16384;
constexpr std::uint32_t kMaxGapsBetweenInspections = 8;
// A block below this chance of being alive is forgotten, or the phantoms of a busy site would pile up.
constexpr double kNegligibleChance = 0.002;
// One or two samples may be one-off allocations, which it would be absurd to multiply.
constexpr int kMinSamplesToExtrapolate = 3;

bool shares_a_word(const Fingerprint& before, const Fingerprint& after) {
    for (std::size_t word = 0; word < before.size(); word++) {
        if (before.at(word) != 0 && before.at(word) == after.at(word)) return true;
    }
    return before == Fingerprint{};  // or it was blank, and has been filled in
}

}  // namespace

void Survivors::add(SiteId site, const TrackedBlock& block) {
    blocks_[block.address] = {
        .entry = block.entry, .site = site, .first_gap = gaps_, .unseen_at_birth = unseen_before_gap_ + gap_length_};
}

std::size_t Survivors::age_class(const Block& block) const {
    return std::min<std::size_t>(std::bit_width(gaps_lived(block)), kAgeClasses - 1);
}

void Survivors::remove(const TrackedBlock& block) {
    const auto found = blocks_.find(block.address);
    if (found == blocks_.end() || found->second.entry.born != block.entry.born) return;
    // A free in the first window after a gap may be that of a later block at the same address, so it does not count
    // towards the rate at which old blocks die.
    const Block& dead = found->second;
    if (gaps_lived(dead) > 1) sites_[dead.site].mortality.at(dead.evidence).frees.at(age_class(dead))++;
    blocks_.erase(found);
}

void Survivors::close_window(Instant cohort_start, Progress length) {
    for (auto& [address, block] : blocks_) {
        if (gaps_lived(block) > 1) {
            Mortality& mortality = sites_[block.site].mortality.at(block.evidence);
            mortality.seen_seconds.at(age_class(block)) += seconds(length);
            mortality.unseen_seconds += seconds(gap_length_);
        }
        block.scale = static_cast<float>(scale_of(block));
        block.in_cohort = gaps_lived(block) == 0 && Instant(Duration(block.entry.born)) >= cohort_start;
    }
    unseen_before_gap_ += gap_length_;
    gap_length_ = {};
    gap_factor_ = 0;
    gaps_++;
    open_ = false;
}

void Survivors::extend_gap(Progress length, double factor) {
    gap_length_ = length;
    gap_factor_ = factor;
}

// A block's chance of having outlived the time that nobody watched it, had it been freed at the rate at which blocks
// of its site, evidence and age are seen to be freed. For a leak that rate is 0.
double Survivors::survival_chance(const Block& block) const {
    const auto site = sites_.find(block.site);
    if (site == sites_.end()) return block.evidence == kRewritten ? 0 : 1;
    const Mortality& mortality = site->second.mortality.at(block.evidence);
    const auto from_age = static_cast<std::ptrdiff_t>(std::max<std::size_t>(age_class(block), 1) - 1);
    const double seen = std::accumulate(mortality.seen_seconds.begin() + from_age, mortality.seen_seconds.end(), 0.0);
    double frees = std::accumulate(mortality.frees.begin() + from_age, mortality.frees.end(), 0.0);
    // Changed contents, or a site whose younger blocks do get freed, are believed only after enough watching.
    const bool mortal = std::ranges::any_of(mortality.frees, [](double count) { return count > 0; });
    if (block.evidence == kRewritten || mortal) frees++;
    if (frees == 0) return 1;
    if (seen == 0) return 0;

    double rate = frees / seen;
    if (block.evidence == kUnchanged && mortality.unseen_seconds > 0) {
        // Inspection has already removed the blocks whose free left a trace.
        const double found_rate = mortality.found_dead / mortality.unseen_seconds;
        rate = std::max(rate - found_rate, rate / 2);
    }
    return std::exp(-rate * seconds(unseen_before_gap_ + gap_length_ - block.unseen_at_birth));
}

bool Survivors::due(const Block& block) const {
    if (block.inspected_at == 0) return true;
    if (gaps_lived(block) == 1) return open_ && !block.inspected_while_open;  // again, now that its gap is over
    const auto site = sites_.find(block.site);
    if (site != sites_.end() && site->second.alarmed_at > block.inspected_at) return true;
    // Staggered, so that every round looks at some of a site's old blocks.
    const std::uint32_t period = std::clamp(gaps_lived(block) / 4, 1U, kMaxGapsBetweenInspections);
    const std::uint32_t waited = gaps_ - block.inspected_at;
    return waited >= period || (waited > 0 && (block.entry.born / 1024 + gaps_) % period == 0);
}

void Survivors::weigh_contents(Block& block, const Inspection& inspection, bool after_a_gap) {
    if (inspection.fingerprint == block.fingerprint) {
        // An address that changed hands and has come to rest now holds another block, quite likely one of a leak.
        if (block.whole_changes > 0 && after_a_gap) {
            block.whole_changes = 1;
            block.evidence = kDoubtful;
        }
        return;
    }
    const bool may_be_on_free_list =
        inspection.verdict == Inspection::Verdict::MarksItsFrees && inspection.fingerprint[0] != block.fingerprint[0];
    const bool in_part = !may_be_on_free_list && shares_a_word(block.fingerprint, inspection.fingerprint);
    constexpr std::uint8_t kChangesOfBlockInUse = 3;
    if (!in_part || block.whole_changes > 0) {
        block.whole_changes = std::min<std::uint8_t>(block.whole_changes + 1, kChangesOfBlockInUse);
    }
    block.evidence = block.whole_changes == 0 || block.whole_changes == kChangesOfBlockInUse ? kRewritten : kDoubtful;
}

// Returns whether the block may still be alive.
bool Survivors::judge(Block& block, const Inspection& inspection) {
    using Verdict = Inspection::Verdict;
    if (inspection.verdict == Verdict::ProcessGone) return true;
    const bool first = block.inspected_at == 0;
    const bool after_a_gap = block.inspected_at != gaps_;
    const Evidence before = block.evidence;
    block.inspected_at = gaps_;
    block.inspected_while_open = open_;
    if (inspection.verdict == Verdict::Unknown) {
        block.evidence = kDoubtful;
        return true;
    }
    const bool freed = inspection.verdict == Verdict::Freed;
    if (!freed && !first) weigh_contents(block, inspection, after_a_gap);
    block.fingerprint = inspection.fingerprint;
    if (before == kUnchanged && gaps_lived(block) > 1 && (freed || block.evidence != kUnchanged)) {
        SiteRecord& site = sites_[block.site];
        site.mortality[kUnchanged].found_dead++;
        if (freed) site.alarmed_at = gaps_;
    }
    return !freed;
}

std::vector<TrackedBlock> Survivors::due_blocks(Scope scope) const {
    std::vector<TrackedBlock> chosen;
    const std::size_t limit = scope == Scope::All ? blocks_.size() : kInspectionsPerRound;
    for (const bool youngest : {true, false}) {
        for (const auto& [address, block] : blocks_) {
            if (chosen.size() == limit) return chosen;
            if (gaps_lived(block) > 0 && (gaps_lived(block) == 1) == youngest && (scope == Scope::All || due(block)))
                chosen.push_back({.address = address, .entry = block.entry});
        }
    }
    return chosen;
}

std::vector<TrackedBlock> Survivors::inspect(const Inspector& inspector, Scope scope) {
    constexpr std::uint32_t kGapsBeforeGivingUp = 8;
    std::vector<TrackedBlock> dead;
    for (const TrackedBlock& tracked : due_blocks(scope)) {
        Block& block = blocks_.at(tracked.address);
        const bool hopeless = gaps_lived(block) > kGapsBeforeGivingUp && survival_chance(block) < kNegligibleChance;
        if (!hopeless && judge(block, inspector(tracked))) continue;
        dead.push_back(tracked);
        blocks_.erase(tracked.address);
    }
    return dead;
}

std::unordered_map<SiteId, Survivors::Estimate> Survivors::estimate() const {
    struct Tally {
        Amount seen;
        Amount extrapolated;
        int extrapolated_samples = 0;
        double unknown_bytes = 0;
    };
    std::unordered_map<SiteId, Tally> tallies;
    for (const auto& [address, block] : blocks_) {
        Tally& tally = tallies[block.site];
        const Amount own = Amount::of(block.entry);
        if (gaps_lived(block) == 0) {
            tally.seen += own;
            tally.extrapolated += own;
            continue;
        }
        const double chance = survival_chance(block);
        const double scale = scale_of(block);
        if (block.evidence == kDoubtful || block.inspected_at == 0) {
            tally.unknown_bytes += own.bytes * scale * chance;
            continue;
        }
        // It speaks for the blocks of its gap only once it has outlived that gap and the window after it.
        const double confirmed_scale = gaps_lived(block) > 1 ? scale : 1;
        const auto likely = [&](const Amount& amount) {
            return Amount{amount.blocks * chance, amount.bytes * chance, amount.variance * chance};
        };
        tally.seen += likely(own);
        tally.extrapolated += likely(own.extrapolated(confirmed_scale));
        tally.extrapolated_samples += confirmed_scale > 1 ? 1 : 0;
        tally.unknown_bytes += own.bytes * (scale - confirmed_scale) * chance;
    }

    std::unordered_map<SiteId, Estimate> estimates;
    for (const auto& [site, tally] : tallies) {
        const Amount& live = tally.extrapolated_samples >= kMinSamplesToExtrapolate ? tally.extrapolated : tally.seen;
        estimates[site] = {.live = live, .unknown_bytes = tally.unknown_bytes + tally.extrapolated.bytes - live.bytes};
    }
    return estimates;
}

}  // namespace heaptap
