// A process that BPF stops for moving its probed code goes on, whatever has become of heaptap.
#include <gmock/gmock.h>

#include <csignal>

#include "family.h"
#include "support/tracing/trace.h"

namespace heaptap::test {
namespace {

class StoppedForARepair : public testing::Test {
  protected:
    StoppedForARepair() {
        target.ask("ping");
        attached.emplace(target, Arguments{"--exact"});
    }

    void expect_it_to_go_on() {
        ASSERT_TRUE(eventually([&] { return target.out() == "0\n0\n"; }, std::chrono::seconds(20)));
        target.read_line();
        EXPECT_EQ(target.ask("churn 1000 100"), "0");
    }
    /// Holds the mender, so that the process stays stopped.
    Pid move_without_mender() {
        const Pid mender = await_helper(attached->tracer(), "heaptap-mender");
        kill(raw(mender), SIGSTOP);
        EXPECT_TRUE(eventually([&] { return read_status(mender).value().stopped; }));
        target.send("move_text by_mremap\n");
        EXPECT_TRUE(eventually([&] { return read_status(Pid{target.pid()}).value().stopped; }));
        return mender;
    }

    Child target{{"env", "LD_PRELOAD=" + program_path("text_mover.so"), program_path("puppet_jemalloc")}};
    std::optional<Attached> attached;
};

TEST_F(StoppedForARepair, ItGoesOnWhileHeaptapIsFrozen) {
    attached->tracer().signal(SIGSTOP);
    target.send("move_text by_mremap\n");
    expect_it_to_go_on();
    attached->tracer().signal(SIGCONT);
    EXPECT_THAT(attached->stop().out, testing::HasSubstr("It has moved the code of its allocator"));
}

TEST_F(StoppedForARepair, ItGoesOnIfHeaptapIsKilled) {
    const Pid mender = move_without_mender();
    attached->tracer().signal(SIGKILL);
    expect_it_to_go_on();
    EXPECT_TRUE(eventually([&] { return !is_alive(mender); }));
}

TEST_F(StoppedForARepair, ItGoesOnIfTheMenderIsKilled) {
    kill(raw(move_without_mender()), SIGKILL);
    expect_it_to_go_on();
}

}  // namespace
}  // namespace heaptap::test
