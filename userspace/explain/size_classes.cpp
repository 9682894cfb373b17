#include "explain/size_classes.h"

#include <cmath>

namespace heaptap {
namespace {

// A table that doubles moves from class to class, so the large ones count as one.
constexpr std::uint64_t kLargeBlockBytes = 32 << 10;
constexpr census::Key kLargeBlocks{1};
constexpr double kMinBlocksGained = 4;
constexpr double kMaxChangeOfSteadyHeap = 256 << 10;
constexpr Duration kMinTimeForFewLooks = std::chrono::seconds(5);
constexpr double kMinShareOfGrowth = 0.005;  // less may be a stale witness
constexpr std::size_t kEnoughWitnesses = 16;

census::Key class_of(census::Key group, std::uint64_t block_bytes) {
    return block_bytes >= kLargeBlockBytes ? kLargeBlocks : group;
}

}  // namespace

void SizeClassHistory::add(const Sighting& sighting) {
    const census::Result& result = sighting.look.result;
    if (result.depth != census::Depth::Sizes) return;
    const Class earlier_large = std::move(classes_[kLargeBlocks]);
    classes_.clear();
    std::map<census::Key, double> levels;
    for (const census::Group& group : result.groups) {
        if (group.amount.blocks == 0 || result.heaps[group.heap].belongs_to_runtime) continue;
        const std::uint64_t block_bytes = group.amount.bytes / group.amount.blocks;
        const census::Key key = class_of(group.key, block_bytes);
        classes_[key].block_bytes = std::min(block_bytes, kLargeBlockBytes);
        classes_[key].bytes = levels[key] += static_cast<double>(group.amount.bytes);
    }
    rss_grows_ = sighting.rss_growth > 0;
    // Short of a curve, a few looks can tell as much if RSS agrees with them.
    const double used_change =
        static_cast<double>(result.resident.in_use) - first_in_use_.value_or(result.resident.in_use);
    first_in_use_ = first_in_use_.value_or(result.resident.in_use);
    const bool rss_agrees = curves_.size() > 0 && sighting.rss_growth &&
                            (rss_grows_ || used_change < kMaxChangeOfSteadyHeap) &&
                            sighting.time - *start_ >= kMinTimeForFewLooks;
    knows_growth_ = !result.heaps.empty() && (curves_.size() + 1 >= kMinReadingsForCourse || rss_agrees);
    curves_.add(sighting.time, levels);
    estimates_.clear();
    const bool is_first = !start_;
    if (is_first) start_ = sighting.time;
    count_votes(sighting);
    // A buffer that realloc has moved has no witness until its next sample.
    if (Class& large = classes_[kLargeBlocks]; large.all.empty() && !earlier_large.lasting.empty()) {
        large.all = large.lasting = earlier_large.lasting;
        large.requested = earlier_large.requested;
    }
    judge_growth();
    for (const auto& [key, each] : classes_) {
        if (is_first) baseline_[key] = std::max(0.0, each.bytes - each.all.total().weight);
        share_out(key, each);
    }
}

void SizeClassHistory::count_votes(const Sighting& sighting) {
    const Duration length = sighting.time - *start_;
    for (std::size_t index = 0; index < sighting.witnesses.size(); index++) {
        Witness witness = sighting.witnesses[index];
        const census::Witness& found = sighting.look.result.witnesses[index];
        if (witness.origin != Witness::Origin::Allocation || sighting.refutes(index)) continue;
        if (!sighting.confirms(index) || !found.group) {
            estimates_[witness.site].unknown_bytes += witness.weight;
            continue;
        }
        const auto block_bytes = static_cast<double>(found.block_bytes);
        const double filled = witness.size != 0 ? static_cast<double>(witness.size) / block_bytes : 1;
        witness.weight /= filled;  // as the tables count it
        Class& each = classes_[class_of(*found.group, found.block_bytes)];
        each.all.add(witness);
        each.requested[witness.site] += {witness.weight / block_bytes, witness.weight * filled};
        if (witness.born > *start_ + length / 8 && witness.born < sighting.time - length / 4) each.lasting.add(witness);
    }
}

void SizeClassHistory::judge_growth() {
    double steady = 0;
    double in_steps = 0;
    std::map<census::Key, Course> courses;
    for (const auto& [key, each] : classes_) {
        const Course course = curves_.course_or_change(key, rss_grows_);
        if (course.gain < kMinBlocksGained * static_cast<double>(each.block_bytes)) continue;
        const bool counts = course.grows() || (course.shape == Course::Shape::Step && key == kLargeBlocks);
        if (counts) courses[key] = course;
        if (counts) (course.grows() ? steady : in_steps) += course.rate;
    }
    // Blocks that move from one class to another are no growth. Beside growth, a step is its table doubling.
    const double lost = curves_.loss_rate();
    if (steady <= lost * 1.25) return;
    for (const auto& [key, course] : courses) classes_[key].growth = course.rate * (1 - lost / (steady + in_steps));
}

void SizeClassHistory::share_out(census::Key key, const Class& each) {
    if (each.all.empty()) return;
    const auto before = baseline_.find(key);
    const double gain = std::max(0.0, each.bytes - (before != baseline_.end() ? before->second : 0));
    const auto witnesses = static_cast<double>(each.all.total().witnesses);
    const Ballot& growers = each.lasting.total().weight > each.all.total().weight / 20 ? each.lasting : each.all;
    for (const auto& [site, votes] : each.all.sites()) {
        if (votes.weight <= 0) continue;
        const double share = each.all.share(site);
        const double blocks_a_byte = each.requested.at(site).blocks / votes.weight;
        const double filled = each.requested.at(site).bytes / votes.weight;
        // The tables are exact. The doubt is in the share, and in a site that may have had no witness yet.
        const double error = gain * std::hypot(std::sqrt(std::max(0.0, share * (1 - share)) / witnesses),
                                               share / (witnesses + 1), share * 0.01);
        SiteEstimate& estimate = estimates_[site];
        estimate.live += {gain * share * blocks_a_byte, gain * share * filled, error * error};
        estimate.rounding_bytes += gain * share * (1 - filled);
        estimate.max_growth += curves_.range(key) / std::max(curves_.seconds_covered(), 1.0);
        if (growers.sites().contains(site) && growers.share(site) >= kMinShareOfGrowth)
            estimate.growth += each.growth * growers.share(site) * filled;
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
    for (const auto& [key, each] : classes_) {
        const bool is_doubtful = each.all.total().witnesses < kEnoughWitnesses ||
                                 each.all.total().weight < each.growth * curves_.seconds_covered() / 8;
        if (key == kLargeBlocks || !is_doubtful || each.growth <= most) continue;
        most = each.growth;
        const std::uint64_t slack = std::min(each.block_bytes, std::max<std::uint64_t>(32, each.block_bytes / 4));
        sizes = {each.block_bytes - slack, each.block_bytes + each.block_bytes / 8 + 1};
    }
    return sizes;
}

}  // namespace heaptap
