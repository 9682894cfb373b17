// What must go on while something else is stuck. These run on real threads, and so also under TSan.
#include <gtest/gtest.h>

#include <latch>

#include "fake_machine.h"
#include "support/child.h"
#include "trace/budget/governor_threads.h"
#include "trace/tracer/engine_thread.h"

namespace heaptap::test {
namespace {

/// A call that stays stuck until the test lets it go.
struct Stall {
    std::latch entered{1};
    std::latch released{1};

    void hold() {
        entered.count_down();
        released.wait();
    }
};

/// Has its hook before any thread can read it.
struct HookedMachine : FakeMachine {
    explicit HookedMachine(std::function<void(Pid)> before_link = {}) { uprobes.before_link = std::move(before_link); }
};

struct RunningEngine : HookedMachine {
    using HookedMachine::HookedMachine;

    TracerConfig config{.tracing = {.budget = kDefaultBudget}, .scan_interval = 1ms};
    GovernorThreads threads{governor, -1, [] {}};
    EngineThread engine{config, parts(), state};

    std::vector<Process> images() {
        FrameNamer namer;
        return engine.describe({}, namer).processes;
    }

    /// Lets simulated time pass, slowly enough for the threads to keep up.
    bool runs_until(const std::function<bool()>& condition) {
        return eventually([&] {
            kernel.run(5ms);
            governor.step_due().ring();
            return condition();
        });
    }
};

TEST(Threads, AWindowClosesWhileAnotherProcessIsSlowToProbe) {
    Stall stall;
    RunningEngine host([&stall, first = std::optional<Pid>()](Pid pid) mutable {
        if (!first) first = pid;
        if (pid != first) stall.hold();
    });
    const Pid busy = host.kernel.start(10e6);
    ASSERT_TRUE(eventually([&] { return host.probed(busy); }));
    const Pid slow = host.kernel.start();
    stall.entered.wait();

    EXPECT_TRUE(host.runs_until([&] { return !host.probed(busy); }));
    stall.released.count_down();
    EXPECT_TRUE(eventually([&] { return host.probed(slow); }));
}

TEST(Threads, FiguresAndWindowsDoNotWaitForAProcessThatStallsARead) {
    RunningEngine host;
    const Pid busy = host.kernel.start(10e6);
    ASSERT_TRUE(eventually([&] { return host.probed(busy); }));
    const auto stall = std::make_shared<Stall>();
    host.engine
        .post([&](Engine& /*engine*/) {
            host.proc.read_labels = [stall] {
                stall->hold();
                return Labels{};
            };
        })
        .get();
    host.kernel.start();
    stall->entered.wait();

    EXPECT_EQ(host.images().at(0).pid, busy);
    EXPECT_TRUE(host.runs_until([&] { return !host.probed(busy); }));
    host.errands.cancel();
    host.engine.post([](Engine& engine) { engine.stop(); }).get();
    stall->released.count_down();
}

TEST(Threads, ReadersSeeWholeImagesWhileProcessesComeAndGo) {
    RunningEngine host;
    const std::jthread reader([&](const std::stop_token& stop) {
        while (!stop.stop_requested()) {
            for (const Process& image : host.images())
                EXPECT_NE(image.heap.has_value(), image.untraced_reason.has_value());
        }
    });
    for (int turn = 0; turn < 5; turn++) {
        const Pid pid = host.kernel.start(10e6);
        ASSERT_TRUE(host.runs_until([&] { return host.probed(pid); }));
        host.kernel.exec(pid);
        host.kernel.run(5ms);
        host.kernel.exit(pid);
    }
    EXPECT_TRUE(host.runs_until([&] { return host.images().size() == 10 && host.engine.running_images() == 0; }));
}

TEST(Errands, OneThatIsStuckIsGivenUpAndBlocksOnlyItsOwnProcess) {
    std::mutex held;
    Errands errands(held, 1ms);
    const std::scoped_lock lock(held);
    const auto stall = std::make_shared<Stall>();
    EXPECT_FALSE(errands.run(Pid{1}, [stall] { stall->hold(); }));
    EXPECT_FALSE(errands.run(Pid{1}, [] { ADD_FAILURE() << "it must be refused"; }));
    EXPECT_TRUE(eventually([&] { return errands.run(Pid{2}, [] {}); }));
    stall->released.count_down();
    EXPECT_TRUE(eventually([&] { return errands.run(Pid{1}, [] {}); }));
}

}  // namespace
}  // namespace heaptap::test
