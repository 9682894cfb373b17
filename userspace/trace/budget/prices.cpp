#include "trace/budget/prices.h"

#include <algorithm>

namespace heaptap {

// The ratios between trap kinds come from all measurements, and the level from the lowest. Estimates are divided by a
// window's CPU time less its traps, so a price that is too high does far more harm than one too low.
void Prices::add(const TrapCosts& measured) {
    if (measurements_.size() == kMeasurementsKept) measurements_.pop_front();
    measurements_.push_back(measured);

    TrapCosts sum;
    for (const TrapCosts& each : measurements_) {
        for (const auto part : TrapCosts::kParts) sum.*part += each.*part;
    }
    const Duration lowest = std::ranges::min_element(measurements_, {}, &TrapCosts::emulated)->emulated;
    for (const auto part : TrapCosts::kParts)
        current_.*part = sum.*part * lowest.count() / std::max<Duration::rep>(sum.emulated.count(), 1);
}

}  // namespace heaptap
