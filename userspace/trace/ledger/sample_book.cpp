#include "trace/ledger/sample_book.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace heaptap {
namespace {

constexpr std::uint64_t kSpread = 0x9e3779b97f4a7c15;
constexpr double kWeightOfOverwritten = 0.02;
constexpr double kLifetimesToBeSure = 8;
constexpr Duration kMaxTimeUnseen = std::chrono::milliseconds(5);

bool survives_thinning(std::uint64_t address, unsigned thinnings) {
    const std::uint64_t hash = (address ^ address >> 17) * kSpread;
    return static_cast<unsigned>(std::countl_zero(hash)) >= thinnings;
}

Witness witness_of(SiteId site, const TrackedBlock& block) {
    return {.address = block.address,
            .size = block.entry.size,
            .weight = static_cast<double>(block_weight(&block.entry)),
            .site = site,
            .born = Instant(Duration(block.entry.born))};
}

bool shares_a_word(const Fingerprint& before, const Fingerprint& after) {
    for (std::size_t word = 0; word < before.size(); word++) {
        if (before.at(word) != 0 && before.at(word) == after.at(word)) return true;
    }
    return before == Fingerprint{};  // a block that was blank may just have been filled in
}

}  // namespace

Fingerprint fingerprint_of(const std::array<std::uint64_t, 8>& words) {
    Fingerprint fingerprint{};
    for (std::size_t index = 0; index < words.size(); index++) {
        if (words.at(index) != 0) fingerprint.at(index) = std::max<std::uint16_t>(1, (words.at(index) * kSpread) >> 48);
    }
    return fingerprint;
}

void SampleBook::allocate(SiteId site, const TrackedBlock& block) {
    in_window_[block.address] = {site, block.entry};
    erase(block.address);
    sites_[site].allocations++;
}

void SampleBook::free(Instant time, const TrackedBlock& block) {
    const auto found = in_window_.find(block.address);
    if (found == in_window_.end() || found->second.entry.born != block.entry.born) return;
    SiteRecord& site = sites_[found->second.site];
    site.frees++;
    site.seconds_lived += seconds(time - Instant(Duration(block.entry.born)));
    in_window_.erase(found);
}

std::vector<TrackedBlock> SampleBook::close_window(Instant time) {
    std::vector<TrackedBlock> live;
    for (const auto& [address, owned] : std::exchange(in_window_, {})) {
        const Witness witness = witness_of(owned.site, live.emplace_back(TrackedBlock{address, owned.entry}));
        const SiteRecord& site = sites_[witness.site];
        const bool was_watched = seconds(time - witness.born) * site.frees >= kLifetimesToBeSure * site.seconds_lived;
        keep({.witness = witness, .was_watched = was_watched, .awaits_gap = true, .last_known_alive = time});
    }
    for (const EarlyReading& early : std::exchange(read_in_window_, {}))
        note_contents(early.witness, early.fingerprint, early.time);
    return live;
}

void SampleBook::cover_gap(double factor) {
    for (auto& [address, sample] : samples_) {
        if (std::exchange(sample.awaits_gap, false)) sample.witness.weight *= 1 + factor;
    }
}

void SampleBook::add_from_slow_path(SiteId site, const TrackedBlock& block) {
    const Witness witness = witness_of(site, block);
    keep({.witness = witness, .last_known_alive = witness.born});
}

void SampleBook::erase(std::uint64_t address) {
    const auto gone = samples_.extract(address);
    if (gone && gone.mapped().fingerprint && !gone.mapped().was_overwritten) note_survival(gone.mapped(), true);
}

void SampleBook::note_survival(Sample& sample, bool is_gone) {
    SiteRecord& site = sites_[sample.witness.site];
    Survival& survival = sample.was_read_at_once ? site.read_at_once : site.read_late;
    if (!std::exchange(sample.was_checked, true)) survival.checked++;
    if (is_gone) survival.seen_gone++;
}

// If a leak reuses a block before its first fingerprint, the sample seems to live forever. So if 2% of a site's samples
// survive when read at once, and 50% when read late, only 1 late survivor in 25 is real.
double SampleBook::trust_in_late_samples(const SiteRecord& site) {
    constexpr double kWeightOfGuess = 4;  // the weight of the prior, in samples
    const double late = (site.read_late.checked - site.read_late.seen_gone + 1) / (site.read_late.checked + 1);
    const Survival& early = site.read_at_once;
    const double at_once =
        (early.checked - early.seen_gone + kWeightOfGuess * late * late) / (early.checked + kWeightOfGuess);
    return std::min(1.0, at_once / late);
}

void SampleBook::keep(Sample sample) {
    const unsigned thinnings = sites_[sample.witness.site].thinnings;
    erase(sample.witness.address);
    if (!survives_thinning(sample.witness.address, thinnings)) return;
    sample.witness.weight = std::ldexp(sample.witness.weight, static_cast<int>(thinnings));
    samples_.emplace(sample.witness.address, sample);
    if (samples_.size() > kMaxSamples) thin();
}

void SampleBook::thin() {
    std::unordered_map<SiteId, std::size_t> counts;
    for (const auto& [address, sample] : samples_) counts[sample.witness.site]++;
    const std::size_t mean = samples_.size() / counts.size();
    for (const auto& [site, count] : counts) sites_[site].thinnings += count >= mean ? 1 : 0;
    for (auto place = samples_.begin(); place != samples_.end();) {
        Witness& witness = place->second.witness;
        if (counts[witness.site] >= mean) witness.weight *= 2;
        place = survives_thinning(witness.address, sites_[witness.site].thinnings) ? std::next(place)
                                                                                   : samples_.erase(place);
    }
}

std::vector<Witness> SampleBook::witnesses() const {
    std::vector<Witness> listed;
    for (const auto& [address, sample] : samples_) {
        Witness& witness = listed.emplace_back(sample.witness);
        // Discount by the share of the site's blocks that were freed: this address may well have a new owner.
        const SiteRecord& site = sites_.at(witness.site);
        if (!sample.was_watched) witness.weight *= (site.allocations - site.frees + 0.1) / (site.allocations + 0.1);
        if (!sample.was_read_at_once) witness.weight *= trust_in_late_samples(site);
        if (sample.was_overwritten) witness.weight *= kWeightOfOverwritten;
    }
    constexpr std::uint64_t kBlockTooLargeToSkip = 256 << 10;
    const auto thinnings = static_cast<unsigned>(std::bit_width(in_window_.size() / kMaxSamples));
    for (const auto& [address, owned] : in_window_) {
        const unsigned own = owned.entry.size < kBlockTooLargeToSkip ? thinnings : 0;
        if (!survives_thinning(address, own)) continue;
        Witness& witness = listed.emplace_back(witness_of(owned.site, {address, owned.entry}));
        witness.weight = std::ldexp(witness.weight, static_cast<int>(own));
    }
    return listed;
}

SampleBook::Sample* SampleBook::find(const Witness& witness) {
    const auto found = samples_.find(witness.address);
    return found != samples_.end() && found->second.witness.born == witness.born ? &found->second : nullptr;
}

void SampleBook::forget(const Witness& witness) {
    if (find(witness) != nullptr) erase(witness.address);
}

std::vector<Witness> SampleBook::to_read(Instant time, bool again) const {
    std::vector<const Sample*> due;
    for (const auto& [address, sample] : samples_) {
        if (sample.witness.born < time && sample.fingerprint.has_value() == again && !sample.was_overwritten)
            due.push_back(&sample);
    }
    std::ranges::sort(due, {}, &Sample::last_read);
    std::vector<Witness> chosen(due.size());
    std::ranges::transform(due, chosen.begin(), &Sample::witness);
    return chosen;
}

std::vector<Witness> SampleBook::to_read_in_window(Instant time) const {
    std::vector<Witness> chosen;
    for (const auto& [address, owned] : in_window_) {
        if (read_in_window_.size() + chosen.size() >= kMaxReadInWindow) break;
        const Witness witness = witness_of(owned.site, {address, owned.entry});
        if (witness.born < time && !owned.was_read) chosen.push_back(witness);
    }
    return chosen;
}

void SampleBook::note_contents(const Witness& witness, const Fingerprint& fingerprint, Instant time) {
    const auto open = in_window_.find(witness.address);
    if (open != in_window_.end() && Instant(Duration(open->second.entry.born)) == witness.born) {
        open->second.was_read = true;
        read_in_window_.push_back({witness, fingerprint, time});
        return;
    }
    Sample* sample = find(witness);
    if (sample == nullptr) return;
    sample->last_read = time;
    if (sample->fingerprint && fingerprint == Fingerprint{}) return;  // it may be swapped out
    if (!sample->fingerprint) {
        sample->was_read_at_once = time - sample->last_known_alive <= kMaxTimeUnseen;
    } else if (!sample->was_overwritten) {
        sample->was_overwritten = !shares_a_word(*sample->fingerprint, fingerprint);
        note_survival(*sample, sample->was_overwritten);
    }
    sample->fingerprint = fingerprint;
}

}  // namespace heaptap
