// What windows make of leaks and of memory freed unseen, held against the service's own count.
#include <fmt/core.h>

#include <sstream>

#include "puppet.h"
#include "support/daemon/running_daemon.h"

namespace heaptap::test {
namespace {

/// What tests/programs/tracing/leak_shapes.c has done so far.
struct Progress {
    explicit Progress(Child& service) {
        std::istringstream(service.ask("")) >> seconds >> leaked >> leaked_by_thread >> pile_dropped;
    }

    double seconds = 0;
    double leaked = 0;  // by each of plain_leak and written_leak
    double leaked_by_thread = 0;
    bool pile_dropped = false;
};

/// Each figure that is off, a line each.
std::string wrong_figures(const Snapshot& snapshot, const Progress& first, const Progress& last) {
    std::string wrong;
    const auto check = [&](const char* function, double unit, double low, double high) {
        double growth = 0;
        for (const Site* site : sites_holding(snapshot, function)) growth += site->growth_bytes_per_second.value_or(0);
        const double live = static_cast<double>(sum_over(snapshot, function).live_bytes) / unit;
        growth *= (last.seconds - first.seconds) / unit;
        if (live < low || live > high) wrong += fmt::format("{}: live bytes of {:.2f} leaks\n", function, live);
        // Growth is of the last seconds, and the service's pace varies with the load on the machine.
        if ((low > 0 && growth < low / 2) || growth > high * 2) {
            wrong += fmt::format("{}: growth of {:.2f} leaks\n", function, growth);
        }
    };
    const double leaked = last.leaked - first.leaked;
    for (const char* leak : {"plain_leak", "written_leak"}) check(leak, leaked, 0.5, 2);
    check("thread_leak", last.leaked_by_thread - first.leaked_by_thread, 0.5, 2);
    for (const char* freed : {"handle_request", "dropped_pile", "uniform_cache"}) check(freed, leaked, 0, 0.2);
    return wrong;
}

class LeakShapes : public testing::TestWithParam<const char*> {};

TEST_P(LeakShapes, LeaksAreLiveAndGrowAndWhatWasFreedUnseenDoesNot) {
    Child service({"env", fmt::format("LD_PRELOAD={}", GetParam()), program_path("leak_shapes")});
    service.ask("");
    const RunningDaemon daemon({"-p", service.pid_text(), "--budget", "10"});
    const Progress first(service);

    // The watch ends when the leaks are eight times the pile, whatever the figures say before that.
    constexpr double kLeakedAtEnd = 80e6;
    const auto has_ended = [&] {
        const Progress now(service);
        return now.leaked - first.leaked >= kLeakedAtEnd && now.seconds - first.seconds >= 20;
    };
    ASSERT_TRUE(eventually(has_ended, std::chrono::seconds(200)));
    const Snapshot snapshot = daemon.snapshot();
    const Progress last(service);
    EXPECT_TRUE(last.pile_dropped);
    EXPECT_EQ(wrong_figures(snapshot, first, last), "");
    EXPECT_TRUE(heap_of(snapshot.processes.at(0)).caveats.windowed);
}

INSTANTIATE_TEST_SUITE_P(Under, LeakShapes,
                         testing::Values("libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4",
                                         "libmimalloc.so.2"),
                         [](const auto& test) { return std::string(test.param, std::strcspn(test.param, "._")); });

}  // namespace
}  // namespace heaptap::test
