#include <gtest/gtest.h>

#include "explain/sighting.h"

namespace heaptap::test {
namespace {

TEST(Ballot, FindsTheFramesThatAShareOfTheWeightHasInCommon) {
    StackTable stacks(10);
    Ballot ballot;
    const auto vote = [&](std::vector<RawFrame> frames, double weight) {
        Witness witness;
        witness.site = stacks.site_of(RawStack{std::move(frames), STACK_ROOT});
        witness.weight = weight;
        ballot.add(witness);
        return witness.site;
    };
    const SiteId winner = vote({50, 40, 30, 20, 10}, 4);
    vote({50, 41, 30, 20, 10}, 2);
    vote({50, 31, 20, 10}, 3);
    vote({50, 11}, 1);
    EXPECT_EQ(ballot.common_frames(stacks, winner, 0.4), 5);
    EXPECT_EQ(ballot.common_frames(stacks, winner, 0.6), 3);
    EXPECT_EQ(ballot.common_frames(stacks, winner, 0.75), 2);
    EXPECT_EQ(ballot.common_frames(stacks, winner, 0.95), 0);
}

}  // namespace
}  // namespace heaptap::test
