// Step 3, attribute: chooses a part's stack from its samples.
#pragma once

#include <set>

#include "callers/callers.h"
#include "snapshot/snapshot.h"

namespace heaptap {

class StackChooser {
  public:
    StackChooser(const Snapshot& snapshot, CallerIndex& callers, const Readings& readings);

    /// Gives the part's finding a stack and its evidence, if the samples are representative of its growth or size.
    void choose(Part& part) const;

  private:
    [[nodiscard]] std::vector<const SampleGroup*> eligible_samples(const Part& part) const;

    const Snapshot& snapshot_;
    CallerIndex& callers_;
    std::set<Bytes> growing_classes_;
};

}  // namespace heaptap
