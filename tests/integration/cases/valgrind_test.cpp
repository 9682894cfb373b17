// Debian's own binaries, stripped and without frame pointers, against tools that replace the allocator and miss
// nothing.
#include <regex>

#include "base/error.h"
#include "cases.h"

namespace heaptap::test {
namespace {

/// The number that the one group of `pattern` matches, read without its commas.
std::uint64_t figure(const std::string& report, const char* pattern) {
    std::smatch match;
    if (!std::regex_search(report, match, std::regex(pattern))) throw Error("no '{}' in:\n{}", pattern, report);
    std::string digits = match[1];
    std::erase(digits, ',');
    return std::stoull(digits);
}

Outcome under_valgrind(const Arguments& options, const Arguments& command) {
    const Arguments valgrind{"valgrind", "--run-libc-freeres=no", "--run-cxx-freeres=no"};
    return run(joined(joined(valgrind, options), command));
}

double share_with_whole_stacks(const Heap& heap) {
    double whole = 0;
    for (const Site& site : heap.sites) {
        if (site.stack_end == "root") whole += site.allocated_bytes;
    }
    return whole / heap.allocated_bytes;
}

void expect_agreement(const Arguments& command) {
    const Outcome memcheck = under_valgrind({"--tool=memcheck", "--undef-value-errors=no"}, command);
    const Outcome dhat = under_valgrind({"--tool=dhat", "--dhat-out-file=/dev/null"}, command);
    const Traced traced = trace({}, command);
    ASSERT_EQ(traced.status, 0) << traced.err;
    EXPECT_TRUE(traced.out == memcheck.out) << "the program's output differs";

    const Heap& heap = heap_of(process_named(traced.snapshot, command.front()));
    EXPECT_FALSE(heap.caveats.any());
    EXPECT_EQ(counts_of(heap), (Counts{.allocations = figure(memcheck.err, "([0-9,]+) allocs"),
                                       .allocated_bytes = figure(memcheck.err, "([0-9,]+) bytes allocated"),
                                       .live_blocks = figure(memcheck.err, "in use at exit: .* in ([0-9,]+) blocks"),
                                       .live_bytes = figure(memcheck.err, "in use at exit: ([0-9,]+) bytes")}));
    EXPECT_EQ(heap.peak_bytes, figure(dhat.err, "At t-gmax: ([0-9,]+) bytes"));
    EXPECT_GE(share_with_whole_stacks(heap), 0.999);
}

std::string sql_workload() { return source_path("tests/programs/workloads/sqlite.sql"); }

TEST(ValgrindAgrees, OnSqlite) { expect_agreement({"sqlite3", ":memory:", ".read '" + sql_workload() + "'"}); }

TEST(ValgrindAgrees, OnJq) {
    expect_agreement({"jq", "-n", "[range(3000) | {key: (. * 7919 % 1000 | tostring)}] | group_by(.key) | length"});
}

TEST(ValgrindAgrees, OnXz) { expect_agreement({"xz", "--threads=1", "-3", "--stdout", sql_workload()}); }

}  // namespace
}  // namespace heaptap::test
