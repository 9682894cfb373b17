#include "trace/sources/size_classes.h"

#include <cmath>

#include "growth/fit.h"
#include "growth/series.h"

namespace heaptap {
namespace {

constexpr double kMinBlocksGained = 4;
// With fewer, a leak of uneven pace can look unclear.
constexpr std::size_t kLooksToTellNoGrowth = 9;
constexpr double kMinShareOfGrowth = 0.005;  // a smaller share may come from a stale witness
constexpr std::size_t kEnoughWitnesses = 16;

}  // namespace

void SizeClassHistory::Shares::add(const Witness& witness) {
    sites[witness.site] += witness.weight;
    weight += witness.weight;
    samples++;
}

void SizeClassHistory::add(const SampledLook& sampled) {
    const census::Result& result = sampled.look.result;
    if (result.depth != census::Depth::Sizes) return;
    const bool is_first = !start_;
    if (is_first) start_ = sampled.time;
    const double time = seconds(sampled.time - *start_);
    const Class earlier_large = std::move(classes_[kLargeSizeClass]);
    classes_.clear();
    double total = 0;
    for (const auto& [size, found] : size_classes_of(result)) {
        total += classes_[size].bytes = static_cast<double>(found.amount.bytes - found.runtime_bytes);
        histories_.try_emplace(size);
    }
    if (!result.heaps.empty()) append(total_, {time, total}, kMaxReadingsOfPart);
    for (auto& [size, history] : histories_) append(history, {time, classes_[size].bytes}, kMaxReadingsOfPart);
    estimates_.clear();
    count_samples(sampled);
    // A buffer that realloc has moved has no witness until its next sample, so keep the previous shares.
    if (Class& large = classes_[kLargeSizeClass]; large.all.empty() && !earlier_large.lasting.empty()) {
        large.all = large.lasting = earlier_large.lasting;
        large.requested = earlier_large.requested;
    }
    fit_classes();
    for (const auto& [size, each] : classes_) {
        if (is_first) baseline_[size] = std::max(0.0, each.bytes - each.all.weight);
        share_out(size, each);
    }
}

void SizeClassHistory::count_samples(const SampledLook& sampled) {
    for (std::size_t index = 0; index < sampled.witnesses.size(); index++) {
        Witness witness = sampled.witnesses[index];
        const census::Location& found = sampled.look.result.witnesses[index];
        if (witness.origin != SampleOrigin::Allocation || sampled.refutes(index)) continue;
        if (!sampled.confirms(index) || !found.group) {
            estimates_[witness.site].unknown_bytes += witness.weight;
            continue;
        }
        const auto block_bytes = static_cast<double>(found.block_bytes);
        const double filled = witness.size != 0 ? static_cast<double>(witness.size) / block_bytes : 1;
        witness.weight /= filled;  // from requested bytes to block bytes, which the tables count
        Class& each = classes_[size_class_of(found.block_bytes)];
        each.all.add(witness);
        each.requested[witness.site] += {witness.weight / block_bytes, witness.weight * filled};
        if (has_lasted(witness, *start_, sampled.time)) each.lasting.add(witness);
    }
}

void SizeClassHistory::fit_classes() {
    double gained = 0;
    double lost = 0;
    double undecided = 0;
    for (const auto& [size, history] : histories_) {
        const std::optional<Fit> fit = fit_growth(history);
        if (fit && fit->falls()) lost -= fit->rate.value;
        if (fit && fit->direction == Fit::Direction::Unclear) undecided += std::max(0.0, fit->rate.value);
        if (fit && fit->rises() && fit->gain() >= kMinBlocksGained * static_cast<double>(size))
            gained += classes_[size].growth = fit->rate.value;
    }
    // Subtract shrinking classes, since blocks that move from one class to another are not growth.
    const double net_share = gained > 1.25 * lost ? 1 - lost / gained : 0;
    for (auto& [size, each] : classes_) each.growth *= net_share;
    // An early answer gives 0 to every class that is still undecided, so those must be the smaller part by far.
    const bool is_clear_early = net_share > 0 && undecided < gained / 4 && seconds_of(total_) >= 5;
    knows_growth_ = total_.size() >= kLooksToTellNoGrowth || is_clear_early;
}

void SizeClassHistory::share_out(Bytes size, const Class& each) {
    if (each.all.empty()) return;
    const auto before = baseline_.find(size);
    const double gain = std::max(0.0, each.bytes - (before != baseline_.end() ? before->second : 0));
    const auto witnesses = static_cast<double>(each.all.samples);
    const Shares& growers = each.lasting.weight > each.all.weight / 20 ? each.lasting : each.all;
    for (const auto& [site, weight] : each.all.sites) {
        if (weight <= 0) continue;
        const double share = each.all.of(site);
        const double blocks_a_byte = each.requested.at(site).blocks / weight;
        const double filled = each.requested.at(site).bytes / weight;
        // The tables are exact. The error comes from the sampled share, and from sites that have no witness yet.
        const double error = gain * std::hypot(std::sqrt(std::max(0.0, share * (1 - share)) / witnesses),
                                               share / (witnesses + 1), share * 0.01);
        SiteEstimate& estimate = estimates_[site];
        estimate.live += {gain * share * blocks_a_byte, gain * share * filled, error * error};
        estimate.rounding_bytes += gain * share * (1 - filled);
        estimate.max_growth += range_of(histories_[size]) / std::max(seconds_of(total_), 1.0);
        if (growers.of(site) >= kMinShareOfGrowth) estimate.growth += each.growth * growers.of(site) * filled;
    }
}

std::optional<double> SizeClassHistory::growth() const {
    if (!knows_growth_) return std::nullopt;
    double rate = 0;
    for (const auto& [key, each] : classes_) rate += each.growth;
    return rate;
}

double SizeClassHistory::unnamed_growth() const {
    double rate = 0;
    for (const auto& [key, each] : classes_) rate += each.all.empty() ? each.growth : 0;
    return rate;
}

std::optional<AddressRange> SizeClassHistory::sizes_to_aim_at() const {
    std::optional<AddressRange> sizes;
    double most = 0;
    for (const auto& [size, each] : classes_) {
        const bool is_doubtful =
            each.all.samples < kEnoughWitnesses || each.all.weight < each.growth * seconds_of(total_) / 8;
        if (size == kLargeSizeClass || !is_doubtful || each.growth <= most) continue;
        most = each.growth;
        sizes = {size - std::min(size, std::max<Bytes>(32, size / 3)), size + 1};
    }
    return sizes;
}

}  // namespace heaptap
