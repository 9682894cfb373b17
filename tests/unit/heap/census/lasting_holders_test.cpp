// The holder of a heap that changes, within a look and from one look to the next.
#include "heap/census/summary.h"
#include "live_heap.h"

namespace heaptap::census {
namespace {

class GrowingChain : public testing::TestWithParam<std::tuple<std::string, std::string>> {};

TEST_P(GrowingChain, IsHeldWholeByItsRootInEveryLook) {
    LiveHeap heap(std::get<0>(GetParam()), std::get<1>(GetParam()));
    std::set<Key> keys;
    for (int looks = 0; looks < 3; looks++) {
        const std::uint64_t before = heap.nodes;
        const Finding chain = heap.finding_while_growing();
        EXPECT_EQ(chain.kind, MemoryKind::Held);
        EXPECT_EQ(chain.root.value().address, heap.root);
        EXPECT_GE(chain.count, before);
        EXPECT_LE(chain.count, heap.nodes + 2);
        keys.insert(chain.key);
    }
    EXPECT_EQ(keys.size(), 1);
}

INSTANTIATE_TEST_SUITE_P(
    Roots, GrowingChain,
    testing::Combine(testing::Values("global", "stack", "thread_local", "block", "recycled", "recycled_in_block"),
                     testing::Values("", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2")),
    [](const auto& test) {
        const std::string library = std::get<1>(test.param);
        return std::get<0>(test.param) + "_" + (library.empty() ? "glibc" : library.substr(3, library.find('.') - 3));
    });

TEST(LastingHolders, AnArrayThatMovesAtAnyStageOfALookKeepsItsElements) {
    LiveHeap heap("array");
    const Key key = heap.finding().key;
    for (const std::string_view wanted : {"walking the heap", "reading blocks", "reading roots"}) {
        const std::uint64_t before = heap.nodes;
        const auto grow = [&](std::string_view stage, double /*share*/) {
            if (stage == wanted && heap.nodes == before) heap.tell("grow");
        };
        const Finding array = LiveHeap::finding_in(heap.look({.witnesses = {heap.first_node}, .progress = grow}));
        EXPECT_EQ(array.key, key) << wanted;
        EXPECT_EQ(array.count, heap.nodes + 1) << wanted;
    }
}

TEST(LastingHolders, AnArrayThatMovesAheadOfEveryFurtherReadingLosesNothing) {
    LiveHeap heap("array");
    std::string last_stage;
    const auto grow = [&](std::string_view stage, double /*share*/) {
        const bool begins = std::exchange(last_stage, stage) != stage;
        if (begins && (stage == "reading roots" || stage == "reading what has changed")) heap.tell("grow");
    };
    const Result result = heap.look({.progress = grow});
    EXPECT_EQ(std::ranges::count(result.findings, MemoryKind::Unreachable, &Finding::kind), 0);
}

TEST(LastingHolders, AChainOutlastsTheCuttingUpOfLargeBlocks) {
    LiveHeap heap("carved");
    for (int looks = 0; looks < 5; looks++) {
        const std::uint64_t before = heap.nodes;
        const Finding chain = heap.finding_while_growing();
        EXPECT_EQ(chain.root.value().address, heap.root);
        EXPECT_GE(chain.count, before);
    }
}

TEST(LastingHolders, AGrowingLeakStaysLostThoughItsNewestBlockIsOnTheStack) {
    LiveHeap heap("leak");
    const std::uint64_t before = heap.nodes;
    const Finding leak = heap.finding_while_growing();
    EXPECT_EQ(leak.kind, MemoryKind::Unreachable);
    EXPECT_GE(leak.count, before - 2);
}

TEST(LastingHolders, TheProgramBreakHoldsNothing) {
    for (const std::string program : {"live_heaps", "live_heaps_static"}) {
        LiveHeap heap("ring", "", program);
        for (int looks = 0; looks < 4; looks++) {
            const std::uint64_t before = heap.nodes;
            const Finding ring = heap.finding_while_growing();
            EXPECT_EQ(ring.root.value().address, heap.root) << program;
            EXPECT_GE(ring.count, before) << program;
        }
    }
}

TEST(LastingHolders, AStaleWordOfTheCLibraryTakesNoBlame) {
    LiveHeap heap("stale");
    const Finding ring = heap.finding();
    EXPECT_EQ(ring.root.value().address, heap.root);
    EXPECT_EQ(ring.count, heap.nodes + 2);
    for (const Root& other : ring.other_roots) ADD_FAILURE() << other.module;
}

TEST(LastingHolders, AStartOutranksANearerInteriorWhichIsNamedToo) {
    LiveHeap heap("interior");
    const Finding ring = heap.finding();
    EXPECT_EQ(ring.root.value().address, heap.root);
    EXPECT_EQ(ring.count, heap.nodes + 2);
    ASSERT_EQ(ring.other_roots.size(), 1);
    EXPECT_NE(ring.other_roots[0].address, heap.root);
}

TEST(LastingHolders, AHolderStaysWhenANearerOneAppears) {
    LiveHeap heap("cursor");
    const Key key = heap.finding().key;
    heap.tell("toggle");
    for (int looks = 0; looks < 2; looks++) {
        const Finding ring = heap.finding();
        EXPECT_EQ(ring.key, key);
        EXPECT_EQ(ring.root.value().address, heap.root);
        EXPECT_EQ(ring.count, heap.nodes + 2);
    }
}

TEST(LastingHolders, AContainerTakesItsKeyToAnotherRoot) {
    LiveHeap heap("borrowed");
    heap.tell("toggle");
    const Finding first = heap.finding();
    EXPECT_EQ(first.root.value().place, Root::Place::ThreadLocal);
    for (int looks = 0; looks < 4; looks++) {
        heap.tell("toggle");
        const Finding queue = heap.finding();
        EXPECT_EQ(queue.key, first.key);
        EXPECT_EQ(queue.root.value().address, heap.root);
        EXPECT_EQ(queue.count, heap.nodes + 1);
    }
}

TEST(LastingHolders, AContainerStaysAFindingInsideALargerOne) {
    LiveHeap heap("handed_over");
    const Key key = heap.finding().key;
    heap.tell("toggle");
    const Finding ring = heap.finding();
    EXPECT_EQ(ring.key, key);
    EXPECT_EQ(ring.root.value().address, heap.root);
    EXPECT_NEAR(ring.count, heap.nodes, 2);
}

TEST(LastingHolders, AContainerThatAppearsLaterGetsAFindingOfItsOwn) {
    LiveHeap heap("second");
    const Key key = heap.finding().key;
    heap.tell("toggle");
    const Result result = heap.look({.witnesses = {heap.first_node}});
    EXPECT_EQ(LiveHeap::finding_in(result).key, key);
    EXPECT_EQ(LiveHeap::finding_in(result).count, heap.nodes);
    EXPECT_EQ(finding_of(result, MemoryKind::Held, "128-byte blocks").elements.blocks, 4000);
}

TEST(LastingHolders, AWeakSetHoldsNothing) {
    Subject subject({"/usr/bin/python3", "-c",
                     "import collections, sys, weakref\nclass Task: pass\nwatched = weakref.WeakSet()\n"
                     "waiting = [[[[collections.deque(Task() for _ in range(1))] for _ in range(20000)]]]\n"
                     "for each in waiting[0][0]: watched.add(each[0][0])\n"
                     "print('ready', flush=True)\nsys.stdin.read()"});
    const Result result = subject.look();
    std::uint64_t in_deques = 0;
    for (const Holder& holder : result.holders) {
        if (holder.name.type != "Task") continue;
        const std::string parent = result.holders.at(holder.parent.value()).name.label();
        EXPECT_NE(parent, "weakref.ReferenceType");
        in_deques += parent.ends_with("-byte blocks") ? holder.own.blocks : 0;
    }
    EXPECT_GE(in_deques, 19'900);
}

TEST(LastingHolders, GarbageGoesToPythonsCollectorNotToItsNeighbours) {
    Subject subject({"/usr/bin/python3", "-c",
                     "import gc, sys\ngc.disable()\nclass Kept: pass\nclass Cycle: pass\nkept = []\n"
                     "for _ in range(20000):\n  kept.append(Kept()); cycle = Cycle(); cycle.self = cycle\n"
                     "print('ready', flush=True)\nsys.stdin.read()"});
    const Result result = subject.look();
    const Finding& cycles = finding_of(result, MemoryKind::Runtime, "Cycle");
    EXPECT_EQ(cycles.root.value().place, Root::Place::Collector);
    EXPECT_GE(cycles.elements.blocks, 19'900);
}

TEST(LastingHolders, TheItemsOfAListThatKeepsMovingAreNoGarbage) {
    Subject subject({"/usr/bin/python3", "-uc",
                     "import sys\nclass Kept: pass\nkept = [Kept() for _ in range(20000)]\nprint('ready')\n"
                     "for _ in sys.stdin:\n"
                     "  old = kept; kept = old + [None] * 5000; old[:] = [None] * len(old); del old; print('moved')"});
    std::string last_stage;
    const auto move = [&](std::string_view stage, double /*share*/) {
        const bool begins = std::exchange(last_stage, stage) != stage;
        if (begins && (stage == "reading roots" || stage == "reading what has changed")) subject.ask("move");
    };
    for (const Finding& found : subject.look({.progress = move}).findings) {
        EXPECT_FALSE(type_of(found) == "Kept" && found.root && found.root->place == Root::Place::Collector);
    }
}

TEST(LastingHolders, TheLargePartsOfAListsRecordsAreOneFinding) {
    Subject subject({"/usr/bin/python3", "-uc", R"(
import sys
def maker(name, parts):
    kind = type(name, (), {"__slots__": [f"part{index}" for index in range(len(parts))]})
    def make():
        made = kind()
        for slot, part in zip(kind.__slots__, parts): setattr(made, slot, part())
        return made
    return make
fields = [maker(f"Field{index}", [object]) for index in range(45)]
record = maker("Record", [maker("Left", fields), maker("Right", fields)])
records = [record() for _ in range(500)]
print("ready")
sys.stdin.read())"});
    EXPECT_GE(std::ranges::max(subject.look().findings, {}, &Finding::count).count, 500 * 2 * 90);
}

TEST(LastingHolders, SumsOfSmallFindingsHaveTheirOwnKeysAndTheirWitnesses) {
    Result result;
    for (std::uint64_t index = 0; index < 2 * kMaxFindings; index++) {
        result.findings.push_back(
            {key_of(kOtherKey, index), index % 2 == 0 ? MemoryKind::Held : MemoryKind::Files, index + 1});
    }
    result.witnesses = {{.finding = result.findings[0].key}};
    result = bounded(result);
    EXPECT_EQ(result.witnesses[0].finding, key_of_others(MemoryKind::Held));
    std::set<Key> keys;
    for (const Finding& each : result.findings) keys.insert(each.key);
    EXPECT_EQ(keys.size(), result.findings.size());
}

}  // namespace
}  // namespace heaptap::census
