// The engine, the governor and the traces together, on one thread and in simulated time.
#include <gmock/gmock.h>

#include "base/error.h"
#include "fake_machine.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

constexpr double kBusy = 10e6;
constexpr double kQuiet = 100;
constexpr double kLeak = 1 << 20;

class Simulation : public FakeMachine {
  public:
    explicit Simulation(TracerConfig config = {}) : config_(std::move(config)) {
        config_.tracing.budget = kDefaultBudget;
        engine.start();
    }

    void run(Duration length, Duration step = 2ms) {
        for (const Instant end = clock.now() + length; clock.now() < end;) {
            if (kernel.run(step) || clock.now() >= next_step_)
                next_step_ = clock.now() + std::min<Duration>(governor.step(), 100ms);
            if (clock.now() >= next_round_)
                next_round_ = clock.now() + std::clamp<Duration>(engine.round(), 20ms, 100ms);
            governor.place_due();
        }
    }

    std::vector<Process> images(Pid pid) {
        FrameNamer namer;
        return engine.describe({.pid = pid}, namer).processes;
    }

    double share_trapped(Pid pid) { return seconds(kernel.process(pid).trapped) / seconds(kernel.process(pid).cpu); }

  private:
    TracerConfig config_;
    std::scoped_lock<std::mutex> lock_{state};
    Instant next_step_;
    Instant next_round_;

  public:
    Engine engine{config_, parts()};
};

TEST(Engine, ACheapProcessIsTracedExactlyAndABusyOneThroughWindows) {
    Simulation host;
    const Pid quiet = host.kernel.start(kQuiet);
    const Pid busy = host.kernel.start(kBusy);
    host.run(20s);
    EXPECT_EQ(host.images(quiet).at(0).heap.value().caveats, Caveats{});
    EXPECT_EQ(host.images(busy).at(0).heap.value().caveats, (Caveats{.sampled = true, .windowed = true}));
    EXPECT_LT(host.share_trapped(busy), kDefaultBudget);
    EXPECT_GT(host.share_trapped(busy), kDefaultBudget / 2);
}

TEST(Engine, AnExecWhoseEventsWereLostEndsTheOldImageAndItsProbes) {
    Simulation host;
    const Pid pid = host.kernel.start(kQuiet);
    host.run(1s);
    host.kernel.loses_event = [] { return true; };
    host.kernel.exec(pid);
    host.kernel.process(pid).calls = kBusy;
    host.run(20s);

    const std::vector<Process> images = host.images(pid);
    ASSERT_EQ(images.size(), 2U);
    EXPECT_EQ(images[0].state, ProcessState::Execed);
    EXPECT_TRUE(images[0].heap.value().caveats.incomplete);
    EXPECT_TRUE(images[1].tracing);
    EXPECT_LT(host.share_trapped(pid), kDefaultBudget * 1.25);
    host.engine.traces().decline(host.engine.running_image(pid));
    host.engine.round();
    EXPECT_FALSE(host.probed(pid));
}

TEST(Engine, WhicheverEventsAreLostNoProbeOutlivesItsImageOrTheBudget) {
    for (unsigned seed = 0; seed < 6; seed++) {
        std::mt19937 random(seed);
        Simulation host;
        host.kernel.loses_event = [&] { return random() % 5 < seed; };
        std::vector<Pid> running{host.kernel.start(kBusy)};
        std::vector<Pid> ended;
        for (int turn = 0; turn < 20; turn++) {
            const Pid pid = running[random() % running.size()];
            const auto deed = random() % 4;
            if (deed == 0) running.push_back(host.kernel.fork(pid));
            if (deed == 1 || deed == 2) host.kernel.exec(pid);
            if (deed == 3 && pid != running.front()) {
                host.kernel.exit(pid);
                std::erase(running, ended.emplace_back(pid));
            }
            host.run(std::chrono::milliseconds(random() % 400));
        }
        host.run(2s);
        EXPECT_EQ(host.engine.running_images(), running.size()) << seed;
        for (const Pid pid : ended) EXPECT_FALSE(host.probed(pid)) << seed;
        for (const Pid pid : running) EXPECT_LE(host.uprobes.slots_of(pid).size(), 1U) << seed;

        FakeProcess& busy = host.kernel.process(running.front());
        const Duration before = busy.trapped;
        host.run(10s);
        EXPECT_LT(seconds(busy.trapped - before) / 10, kDefaultBudget) << seed;
        host.engine.stop();
        for (const Pid pid : running) EXPECT_FALSE(host.probed(pid)) << seed;
    }
}

TEST(Engine, WithoutAKeeperNoWindowOpensAndTheFaultIsKnown) {
    Simulation host;
    const Pid pid = host.kernel.start(kQuiet);
    host.run(1s);
    host.uprobes.set_fault("too many open files");
    const Pid latecomer = host.kernel.start(kQuiet);
    host.run(9s);
    EXPECT_EQ(host.governor.fault(), "too many open files");
    const Heap heap = host.images(pid).at(0).heap.value();
    EXPECT_NEAR(heap.coverage_ratio.value(), 0.1, 0.02);
    EXPECT_TRUE(heap.caveats.incomplete);
    EXPECT_THAT(host.images(latecomer).at(0).untraced_reason.value(), HasSubstr("too many open files"));

    host.uprobes.set_fault(std::nullopt);
    host.run(1s);
    EXPECT_EQ(host.governor.fault(), std::nullopt);
    EXPECT_TRUE(host.probed(pid));
    EXPECT_TRUE(host.probed(latecomer));
}

TEST(Engine, ATraceThatCannotStartCostsNoOtherAndIsTriedAgain) {
    Simulation host;
    const Pid unlucky = host.kernel.start();
    const Pid next = host.kernel.start();
    host.library.before_open = [&](Pid pid) {
        if (pid == unlucky) throw Error("too many open files");
    };
    host.run(100ms);
    EXPECT_EQ(host.images(unlucky).at(0).untraced_reason, "too many open files");
    EXPECT_TRUE(host.probed(next));
    host.library.before_open = [](Pid /*pid*/) {};
    host.run(1s);
    EXPECT_TRUE(host.probed(unlucky));
}

TEST(Engine, AScanThatFailsIsAFaultAndLosesNoEvent) {
    Simulation host;
    host.kernel.before_scan = [] { throw Error("too many open files"); };
    const Pid pid = host.kernel.start();
    host.run(1s);
    EXPECT_EQ(host.engine.fault(), "too many open files");
    EXPECT_TRUE(host.probed(pid));
    host.kernel.before_scan = [] {};
    host.run(1s);
    EXPECT_EQ(host.engine.fault(), std::nullopt);
}

TEST(Engine, IdleWorkersOfAGrowingParentLeaveRoomForOtherLeaks) {
    Simulation host({.on_request = true, .auto_trace = true});
    const Pid parent = host.kernel.start(0, kLeak);
    host.run(6s, 50ms);
    ASSERT_TRUE(host.probed(parent));
    std::vector<Pid> workers(50);
    std::ranges::generate(workers, [&] { return host.kernel.fork(parent); });
    const Pid other = host.kernel.start(0, kLeak);
    host.run(6s, 50ms);
    EXPECT_EQ(std::ranges::count_if(workers, [&](Pid pid) { return host.probed(pid); }), 0);
    EXPECT_TRUE(host.probed(other));
}

TEST(Engine, AtItsLimitOnMemoryItStartsNoTraceAndSaysWhy) {
    Simulation host({.memory_limit = 1000});
    const Pid early = host.kernel.start();
    host.run(1s);
    host.proc.own_bytes = 1001;
    host.run(1s);
    const Pid late = host.kernel.start();
    host.run(1s);
    EXPECT_TRUE(host.probed(early));
    EXPECT_THAT(host.images(late).at(0).untraced_reason.value(), HasSubstr("limit on memory"));
}

TEST(Engine, GrowthThatTheProbesDoNotSeeIsABlindSpot) {
    Simulation host;
    const Pid steady = host.kernel.start(kQuiet);
    const Pid growing = host.kernel.start(kQuiet, kLeak);
    host.run(10s, 20ms);
    EXPECT_THAT(host.images(steady).at(0).heap.value().blind_spots, testing::IsEmpty());
    const Heap heap = host.images(growing).at(0).heap.value();
    EXPECT_TRUE(heap.caveats.incomplete);
    EXPECT_EQ(heap.blind_spots.at(0).cause, "untraced_growth");
}

}  // namespace
}  // namespace heaptap::test
