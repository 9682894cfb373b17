// What is lost and who holds the rest, in a stripped program whose blocks are known.
#include <csignal>

#include "base/error.h"
#include "subject.h"

namespace heaptap::census {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::HasSubstr;

constexpr std::uint64_t kMany = 10'000;

test::Arguments holders(const std::string& shape) { return {test::program_path("holders"), shape}; }

TEST(Holders, LostBlocksComeByTypeWithWhatHangsFromThem) {
    const Result result = Subject(holders("lost")).look({.peek = true});
    const Finding& sessions = finding_of(result, MemoryKind::Unreachable, "shop::Session");
    EXPECT_EQ(sessions.elements.blocks, kMany);
    EXPECT_EQ(sessions.bytes, kMany * (48 + 208));
    EXPECT_THAT(sessions.peeks, Contains(std::string(kMaxPeekBytes, 'c')));
    const Finding& rings = finding_of(result, MemoryKind::Unreachable, "shop::Ring");
    EXPECT_EQ(rings.bytes, 100 * (2 * 48 + 112));
    EXPECT_EQ(result.unreachable.value().bytes, sessions.bytes + rings.bytes);
}

TEST(Holders, EachUsedByteIsInOneFindingAndOneHolder) {
    const Result result = Subject(holders("lost")).look();
    std::uint64_t found = 0;
    std::uint64_t held = 0;
    for (const Finding& each : result.findings) {
        found += each.kind == MemoryKind::Held || each.kind == MemoryKind::Unreachable ? each.bytes : 0;
        EXPECT_THAT(each.peeks, ElementsAre());
    }
    for (const Holder& each : result.holders) held += each.own.bytes;
    EXPECT_EQ(found, result.heaps.at(0).used.bytes);
    EXPECT_EQ(held, found);
}

TEST(Holders, InteriorTaggedMappedAndKernelPointersHold) {
    const Result result = Subject(holders("hidden")).look();
    EXPECT_EQ(result.unreachable.value().blocks, 0);
    EXPECT_EQ(std::ranges::count_if(result.findings,
                                    [](const Finding& each) {
                                        return each.root && each.root->place == Root::Place::Kernel &&
                                               each.bytes == 1008;
                                    }),
              1);
}

TEST(Holders, BlocksOfSeveralSizesAreNotCalledByOne) {
    const Result result = Subject(holders("sizes")).look();
    const auto list = std::ranges::find(result.findings, 72, [](const Finding& each) { return each.elements.blocks; });
    ASSERT_NE(list, result.findings.end());
    EXPECT_THAT(type_of(*list), testing::StartsWith("blocks of several sizes"));
}

TEST(Holders, AWordOnTheStackHoldsAListByItsHead) {
    Subject subject(holders("local"));
    const Result result = subject.look();
    const Finding& list = finding_of(result, MemoryKind::Held, "shop::Link");
    EXPECT_EQ(list.count, kMany);
    EXPECT_THAT(path_of(list), ElementsAre("shop::Link"));
    EXPECT_EQ(list.root.value().thread, Pid{subject.pid()});
}

TEST(Holders, AStrayWordDoesNotHoldHalfOfALostList) {
    EXPECT_EQ(finding_of(Subject(holders("stray")).look(), MemoryKind::Unreachable, "shop::Link").count, kMany);
}

TEST(Holders, ARootRetainsOnlyWhatNoOtherReaches) {
    const Result alone = Subject(holders("plain")).look();
    const Finding& all = finding_of(alone, MemoryKind::Held, "shop::Order");
    EXPECT_EQ(all.retained_bytes, all.bytes);
    EXPECT_THAT(all.root.value().module, HasSubstr("holders"));
    EXPECT_EQ(finding_of(Subject(holders("shared")).look(), MemoryKind::Held, "shop::Order").retained_bytes,
              all.bytes - 48);
}

TEST(Holders, ACursorTakesNothingButItsOwnNodeFromATree) {
    const Result result = Subject(holders("tree")).look();
    const Finding& tree = finding_of(result, MemoryKind::Held, "48-byte blocks");
    EXPECT_EQ(tree.elements.contents, Contents::Pointers);
    EXPECT_GE(tree.count, kMany - 1);
    EXPECT_THAT(path_of(tree), ElementsAre("48-byte blocks"));
}

TEST(Holders, TwoContainersBehindOneRootAreTwoFindings) {
    const Result result = Subject(holders("shop")).look();
    const Finding& links = finding_of(result, MemoryKind::Held, "shop::Link");
    EXPECT_EQ(links.count, kMany);
    EXPECT_EQ(std::ranges::count(result.findings, "shop::Order", type_of), 2);
}

TEST(Holders, KeysOutlastTheDoublingOfATable) {
    Subject subject(holders("plain"));
    const Result before = subject.look();
    const std::uint64_t order = std::stoull(subject.ask("grow"));
    const Result after = subject.look({.witnesses = {order, order + 8, 8}});
    const Finding& orders = finding_of(after, MemoryKind::Held, "shop::Order");
    EXPECT_EQ(orders.key, finding_of(before, MemoryKind::Held, "shop::Order").key);
    EXPECT_EQ(orders.count, 2 * kMany + 1);
    EXPECT_EQ(after.witnesses[0].state, Location::State::BlockStart);
    EXPECT_EQ(after.witnesses[0].finding, orders.key);
    EXPECT_EQ(after.witnesses[0].group, before.groups.at(0).key);
    EXPECT_EQ(after.witnesses[1].state, Location::State::InsideBlock);
    EXPECT_EQ(after.witnesses[1].block_address, order);
    EXPECT_EQ(after.witnesses[2].state, Location::State::Unmapped);
}

TEST(Holders, AQuickLookGivesGroupsAndWitnesses) {
    Subject subject(holders("plain"));
    const Request request{.depth = Depth::Sizes, .witnesses = {std::stoull(subject.ask("grow"))}};
    const Result result = subject.look(request);
    EXPECT_EQ(result.groups.at(0).block_bytes, 48);
    EXPECT_EQ(result.groups.at(0).amount.blocks, 2 * kMany);
    EXPECT_EQ(result.witnesses[0].group, result.groups.at(0).key);
    EXPECT_FALSE(result.unreachable);
    EXPECT_EQ(subject.look({.depth = Depth::Types}).groups.at(0).name.type, "shop::Order");
}

TEST(Holders, StacksOfEndedThreadsAreCounted) {
    Subject subject(holders("unjoined"));
    ASSERT_TRUE(test::eventually([&] { return subject.bytes("status", "Threads") == 1024; }));
    const Result result = subject.look();
    EXPECT_EQ(finding_of(result, MemoryKind::ThreadStacks, "").count, 6);
    EXPECT_EQ(finding_of(result, MemoryKind::ThreadStacks, "").ended_threads, 5);
    EXPECT_EQ(result.unreachable.value().blocks, 0);
}

TEST(Holders, EveryMemoryLimitKeepsTheTotalsAndSaysWhatIsLeftOut) {
    Subject subject(holders("lost"));
    const Result whole = subject.look();
    std::set<std::pair<Depth, bool>> ways;
    for (std::uint64_t limit = 0; !ways.contains({Depth::Graph, false}); limit += 128 << 10) {
        const Result result = Subject(holders("lost")).look({.memory_limit = limit});
        ways.emplace(result.depth, result.is_of_sample);
        EXPECT_EQ(result.heaps.at(0).used.bytes, whole.heaps.at(0).used.bytes);
        EXPECT_EQ(result.unreachable.has_value(), result.depth == Depth::Graph);
        const bool is_exact = result.depth == Depth::Graph && !result.is_of_sample;
        EXPECT_THAT(result.caveats, Contains(HasSubstr("memory limit")).Times(is_exact ? 0 : 1));
    }
    EXPECT_EQ(ways.size(), 3);
}

TEST(Holders, ThrowingFromProgressCancelsAtAnyStage) {
    Subject subject(holders("lost"));
    for (const std::string_view wanted :
         {"walking the heap", "reading blocks", "reading roots", "sorting lost blocks"}) {
        const auto progress = [&](std::string_view stage, double /*share*/) {
            if (stage == wanted) throw std::out_of_range("cancelled");
        };
        EXPECT_THROW(subject.look({.progress = progress}), std::out_of_range) << wanted;
    }
}

TEST(Holders, AProcessThatEndsMeanwhileIsAnError) {
    Subject subject(holders("lost"));
    const auto end_it = [&](std::string_view /*stage*/, double /*share*/) {
        if (subject.running()) subject.signal(SIGKILL);
        test::eventually([&] { return !subject.running(); });
    };
    EXPECT_THROW(subject.look({.progress = end_it}), Error);
}

TEST(Holders, OtherAllocatorsGiveTheSameFindings) {
    for (const std::string library : {"libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"}) {
        SCOPED_TRACE(library);
        const Result result =
            Subject({"/usr/bin/env", "LD_PRELOAD=" + library, test::program_path("holders"), "lost"}).look();
        EXPECT_THAT(result.unread_allocators, ElementsAre());
        EXPECT_NEAR(finding_of(result, MemoryKind::Unreachable, "shop::Session").elements.blocks, kMany, kMany / 100.0);
        EXPECT_NEAR(finding_of(result, MemoryKind::Held, "shop::Order").elements.blocks, kMany, kMany / 100.0);
    }
}

TEST(Holders, AnAllocatorThatCannotBeReadIsNamedWithItsSize) {
    const Result result =
        Subject({"/usr/bin/env", "LD_PRELOAD=libtbbmalloc_proxy.so.2", test::program_path("holders"), "lost"}).look();
    EXPECT_THAT(result.unread_allocators, ElementsAre("oneTBB"));
    EXPECT_GT(finding_of(result, MemoryKind::Mapping, "unreadable heap of oneTBB").bytes, kMany * 256);
}

TEST(Holders, PythonObjectsGoByTheirClass) {
    Subject subject({"/usr/bin/python3", "-c",
                     "import sys\nclass Visit: pass\nlog = [Visit() for _ in range(50000)]\n"
                     "print('ready', flush=True)\nsys.stdin.read()"});
    const Result result = subject.look();
    const Finding& visits = finding_of(result, MemoryKind::Runtime, "Visit");
    EXPECT_GE(visits.elements.blocks, 49'900);  // stale words have a shorter path to a few
    EXPECT_EQ(std::ranges::find(result.groups, BlockName::of_type("Visit"), &Group::name)->amount.blocks, 50'000);
    EXPECT_THAT(path_of(visits), Contains("list"));
    EXPECT_EQ(result.heaps.size(), 2);
    EXPECT_EQ(result.resident.total(), subject.bytes("smaps_rollup", "Rss"));
}

TEST(Holders, ATreeWhoseNodesVaryInSizeIsOneFinding) {
    for (const int blocks : {100'000, 200'000, 300'000}) {
        Subject subject({test::program_path("many_blocks"), std::to_string(blocks), "tree"});
        EXPECT_NEAR(subject.look().findings.at(0).bytes, 104.0 * blocks, blocks);
    }
}

}  // namespace
}  // namespace heaptap::census
