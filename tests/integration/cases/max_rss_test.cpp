// Each program image has a peak of its own, whatever started it.
#include <map>
#include <sstream>

#include "cases.h"

namespace heaptap::test {
namespace {

/// The max RSS of each image that has one, and whose first argument is `argument`.
std::vector<Bytes> peaks(const Snapshot& snapshot, std::string_view argument) {
    std::vector<Bytes> found;
    for (const Process& process : snapshot.processes) {
        const Arguments words = process.cmdline.value_or(Arguments{});
        if (words.size() > 1 && words[1] == argument && process.max_rss_bytes) found.push_back(*process.max_rss_bytes);
    }
    return found;
}

void expect_peaks(const Snapshot& snapshot, const char* argument, std::size_t most_images, Bytes low, Bytes high) {
    SCOPED_TRACE(argument);
    const std::vector<Bytes> found = peaks(snapshot, argument);
    EXPECT_GE(found.size(), 1);
    EXPECT_LE(found.size(), most_images);
    for (const Bytes peak : found) {
        EXPECT_GE(peak, low);
        EXPECT_LE(peak, high);
    }
}

void expect_small_children_of_a_big_parent(const Snapshot& snapshot) {
    // The parent and its forked copy. The children of vfork and posix_spawn only borrow that address space.
    expect_peaks(snapshot, "big", 2, 255 * kMiB, 262 * kMiB);
    for (const char* argument : {"after_fork", "after_vfork", "after_spawn", "in_place"}) {
        expect_peaks(snapshot, argument, 1, 16 * kMiB, 20 * kMiB);
    }
}

TEST(MaxRss, RunChargesNoProgramWithAnEarlierPeak) {
    // Not trace_case, which allows no blind spot: all this memory comes from mmap.
    const Traced traced = trace({}, {program_path("case_max_rss"), "big"});
    EXPECT_EQ(traced.status, 0) << traced.err;
    expect_small_children_of_a_big_parent(traced.snapshot);
}

TEST(MaxRss, MaxrssChargesNoProgramWithAnEarlierPeak) {
    const Traced traced = trace_max_rss({program_path("case_max_rss"), "big"});
    EXPECT_EQ(traced.status, 0) << traced.err;
    expect_small_children_of_a_big_parent(traced.snapshot);
    for (const Process& process : traced.snapshot.processes) EXPECT_FALSE(process.heap) << process.comm;
}

TEST(MaxRss, EachProgramOfACompilerMatchesItsVmHwm) {
    const TemporaryFolder folder;
    write_text(folder / "some.cpp", "#include <utility>\nstd::pair<int, int> twice(int x) { return {x, x}; }\n");
    const Traced traced =
        trace({}, {"env", "LD_PRELOAD=" + program_path("case_print_peak.so"), "/usr/bin/g++", "-c", "some.cpp"},
              folder.path());
    ASSERT_EQ(traced.status, 0) << traced.err;

    std::map<std::string, Bytes> witnessed;
    std::istringstream lines(traced.out);
    for (std::string comm; lines >> comm;) lines >> witnessed[comm];

    for (const char* comm : {"g++", "cc1plus", "as"}) {
        SCOPED_TRACE(comm);
        const Process& process = process_named(traced.snapshot, comm);
        EXPECT_GT(heap_of(process).allocations, 50);
        EXPECT_NEAR(process.max_rss_bytes.value_or(0), witnessed.at(comm), kMiB);
        EXPECT_NE(traced.err.find(comm), std::string::npos) << traced.err;
    }
}

}  // namespace
}  // namespace heaptap::test
