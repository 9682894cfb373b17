#include "callers/vote.h"

#include <gtest/gtest.h>

#include <deque>

namespace heaptap::test {
namespace {

struct Voting : testing::Test {
    /// A frame is named by a letter, and those in upper case are the program's own.
    void vote(std::string_view letters, double weight) {
        Stack& stack = stacks.emplace_back();
        for (const char letter : letters) stack.push_back(FrameId{static_cast<std::uint32_t>(letter)});
        votes.push_back({&stack, weight, 1});
    }
    [[nodiscard]] Election result() const {
        Snapshot snapshot;
        for (char letter = 0; letter <= 'z'; letter++) {
            const char* file = letter >= 'a' ? "/usr/include/library.h" : "shop.c";
            snapshot.frames.push_back({.function = std::string(2, letter), .file = file, .line = 1});
        }
        CallerIndex callers(snapshot);
        return elect(snapshot, callers, votes, Role::Wrapper).value();
    }

    std::deque<Stack> stacks;
    std::vector<Vote> votes;
};

TEST_F(Voting, ALeakThroughManyPathsBeatsOneHeavierStack) {
    vote("SM", 5);
    for (const char* path : {"aLBM", "bLBM", "cLBM", "LBM"}) vote(path, 2);
    vote("LCM", 3);
    const Election election = result();
    EXPECT_EQ(election.winner, 1U);
    EXPECT_EQ(election.samples, 5U);
    EXPECT_DOUBLE_EQ(election.share, 11.0 / 16);
}

TEST_F(Voting, TheCallThatRunsAnEventLoopUnitesNoStacks) {
    vote("abcdeM", 3);
    vote("vwxyzM", 2);
    EXPECT_DOUBLE_EQ(result().share, 3.0 / 5);
}

TEST_F(Voting, FindsTheFramesThatMostOfTheWeightHasInCommon) {
    vote("EDCBA", 4);
    vote("FGCBA", 2);
    vote("HIBA", 3);
    vote("JK", 1);
    EXPECT_EQ(result().common_frames, 2U);
}

}  // namespace
}  // namespace heaptap::test
