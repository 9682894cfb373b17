// glibc's layout, judged by what the program knows of its blocks and by glibc's own counters.
#include <sstream>

#include "subject.h"

namespace heaptap::census {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

class Glibc : public testing::TestWithParam<const char*> {
  protected:
    /// scripts/test-glibc sets the variable to builds for other versions.
    static test::Arguments command(const std::string& shape) {
        const char* folder = std::getenv("HEAPTAP_GLIBC_PROGRAMS");
        return {folder != nullptr ? std::string(folder) + "/" + GetParam() : test::program_path(GetParam()), shape};
    }

    /// Checks each block that the program kept or freed.
    static Result look_at_blocks(Subject& subject) {
        std::istringstream answer(subject.ask("blocks"));
        const Request request{.witnesses = {std::istream_iterator<std::uint64_t>(answer), {}}};
        Result result = subject.look(request);
        const auto kept = std::ranges::find(request.witnesses, 0) - request.witnesses.begin();
        const auto is_start = [](const Location& each) { return each.state == Location::State::BlockStart; };
        const auto is_free = [](const Location& each) { return each.state == Location::State::Free; };
        EXPECT_EQ(std::count_if(result.witnesses.begin(), result.witnesses.begin() + kept, is_start), kept);
        EXPECT_EQ(std::count_if(result.witnesses.begin() + kept, result.witnesses.end(), is_free),
                  std::ssize(result.witnesses) - kept - 1);
        return result;
    }

    static void expect_whole(const std::string& shape) {
        Subject subject(command(shape));
        const Result result = look_at_blocks(subject);
        ASSERT_EQ(result.heaps.size(), 1);
        const Heap& heap = result.heaps[0];
        EXPECT_EQ(heap.allocator, "glibc");
        EXPECT_EQ(heap.unreadable_bytes, 0);
        EXPECT_EQ(result.unreachable.value().bytes, 0);
        EXPECT_EQ(result.resident.total(), subject.bytes("smaps_rollup", "Rss"));
        // glibc also counts each further arena's own record of 2.2 KiB, and the fences that end segments.
        const auto counted = std::stod(subject.ask("counters"));
        EXPECT_NEAR(heap.used.bytes + heap.cached_bytes, counted, 2400.0 * (heap.arenas - 1) + 1024);
    }
};

TEST_P(Glibc, ReadsTheMainArenaWithItsCaches) { expect_whole("plain"); }
TEST_P(Glibc, ReadsEveryArenaAndTheCacheOfEveryThread) { expect_whole("threads"); }
TEST_P(Glibc, FindsMappedChunksInMergedMappings) { expect_whole("mapped"); }
TEST_P(Glibc, FindsTheMainArenaAfterBrkHasFailed) { expect_whole("scattered"); }

TEST_P(Glibc, StepsOverWhatTheProgramTookWithSbrk) {
    Subject subject(command("sbrk"));
    EXPECT_EQ(look_at_blocks(subject).heaps.at(0).unreadable_bytes, 64 << 10);
}

TEST_P(Glibc, ForetellsWhatATrimReturns) {
    Subject subject(command("fragmented"));
    const Heap heap = subject.look().heaps.at(0);
    EXPECT_THAT(heap.advice, ElementsAre(HasSubstr("malloc_trim")));
    const double returned = std::stod(subject.ask("trim"));
    EXPECT_NEAR(heap.releasable_bytes, returned, returned / 100);
    const Heap trimmed = subject.look().heaps.at(0);
    EXPECT_EQ(trimmed.releasable_bytes, 0);
    EXPECT_THAT(trimmed.advice, ElementsAre());
}

TEST_P(Glibc, NamesAnOverwrittenHeaderAndReadsOn) {
    Subject subject(command("overrun"));
    const Result result = subject.look();
    const Heap whole = Subject(command("plain")).look().heaps.at(0);
    EXPECT_THAT(result.caveats, ElementsAre(HasSubstr("could not be read")));
    EXPECT_LT(result.heaps.at(0).unreadable_bytes, 32 << 10);
    EXPECT_NEAR(result.heaps.at(0).used.bytes, whole.used.bytes, 32 << 10);
}

TEST_P(Glibc, CallsNothingLostWhileTheHeapChanges) {
    Subject subject(command("busy"));
    for (int look = 0; look < 10; look++) {
        const Result result = subject.look();
        std::uint64_t lost = 0;
        for (const Finding& each : result.findings) lost += each.kind == MemoryKind::Unreachable ? each.bytes : 0;
        EXPECT_LE(lost, result.heaps.at(0).used.bytes / 1000);
        EXPECT_EQ(result.unreachable.has_value(), result.unsettled.bytes <= 256 << 10);
    }
}

TEST_P(Glibc, ReadsAHeapWhoseTopNeverRests) {
    const Subject subject(command("growing"));
    CensusTaker taker([&] { return std::make_shared<ProcessMemory>(Pid{subject.pid()}); });
    const std::uint64_t before = subject.bytes("status", "RssAnon");
    const Heap heap = taker.look({.depth = Depth::Sizes}).heaps.at(0);
    EXPECT_LT(heap.unreadable_bytes, 1 << 20);
    EXPECT_GT(heap.used.bytes + (2 << 20), before);
}

INSTANTIATE_TEST_SUITE_P(Linked, Glibc, testing::Values("glibc_heaps", "glibc_heaps_static"),
                         [](const auto& each) { return each.index == 0 ? "shared" : "static"; });

}  // namespace
}  // namespace heaptap::census
