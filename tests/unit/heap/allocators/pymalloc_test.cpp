#include "known_heap.h"

namespace heaptap::test {
namespace {

// More than 16 arenas, so that their array has moved, and some of them freed again. Between the statistics and the
// wait, the interpreter frees a few blocks and takes a few.
constexpr std::string_view kPythonScript = R"(
import os, sys
kept = [b"x" * (n % 400 + 2) for n in range(200000)]
del kept[50000:120000], kept[::3]
os.write(1, b"%d %d\n" % (id(kept[7]), id(kept[-1])))
sys._debugmallocstats()
os.write(1, b"ready\n")
os.read(0, 1)
)";

TEST(Pymalloc, AgreesWithTheInterpretersOwnCount) {
    const char* other = std::getenv("HEAPTAP_TEST_PYTHON");
    Child python({other != nullptr ? other : "/usr/bin/python3", "-S", "-c", std::string(kPythonScript)});
    std::vector<std::uint64_t> objects(2);
    std::istringstream(python.read_line()) >> objects[0] >> objects[1];
    ASSERT_EQ(python.read_line(), "ready");
    std::string statistics = python.err();
    std::erase(statistics, ',');
    constexpr std::string_view kLabel = "# bytes in allocated blocks";
    const double counted = std::stod(statistics.substr(statistics.find('=', statistics.find(kLabel)) + 1));

    ProcessMemory memory(static_cast<Pid>(python.pid()));
    const auto heap = only_heap("pymalloc", memory);
    EXPECT_TRUE(heap->belongs_to_runtime());
    const HeapRecord record(*heap, memory);
    EXPECT_TRUE(record.is_orderly);
    EXPECT_EQ(record.unreadable_ranges.size(), 0);
    std::uint64_t used = 0;
    for (const BlockRun& run : record.runs) used += run.count * run.stride;
    EXPECT_NEAR(used, counted, 2048);
    const std::vector<AddressRange> blocks = blocks_of(record);
    for (const std::uint64_t object : objects) EXPECT_NE(find_containing(blocks, object), nullptr);
}

}  // namespace
}  // namespace heaptap::test
