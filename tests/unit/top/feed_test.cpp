#include "cli/top/feed.h"

#include <atomic>

#include "base/error.h"
#include "session.h"
#include "support/child.h"

namespace heaptap::top {
namespace {

using test::eventually;

/// Each snapshot is a second later than the last.
struct ScriptedSource : Source {
    [[nodiscard]] std::string origin() const override { return "script"; }

    SharedSnapshot snapshot(const SnapshotRequest& request) override {
        if (broken) throw Error("the line is down");
        eventually([&] {
            if (request.sites && slow_names) request.naming.progress("/usr/bin/shop", 1, 2);
            return !request.sites || !slow_names;
        });
        auto snapshot = std::make_shared<Snapshot>(host_snapshot());
        snapshot->time += std::chrono::seconds(++taken);
        return snapshot;
    }

    void set_tracing(Pid pid, bool) override { throw Error("pid {} is a kernel thread", raw(pid)); }
    void explain(Pid) override {}

    std::atomic<int> taken = 0;
    std::atomic<bool> broken = false;
    std::atomic<bool> slow_names = false;
};

struct FeedTest : testing::Test {
    bool reaches(const std::function<bool()>& condition) {
        return eventually([&] {
            feed.update(model, view);
            return condition();
        });
    }

    Snapshot host = host_snapshot();
    RowKey shop = process_key(host, host.processes[0]);
    ScriptedSource source;
    Feed feed{source, {.interval = std::chrono::milliseconds(1)}};
    Model model;
    View view;
};

TEST_F(FeedTest, ShowsProgressWhileNamesAreReadAndNeverBlocks) {
    source.slow_names = true;
    feed.follow(shop, false);
    EXPECT_TRUE(reaches([&] { return model.progress == "Reading names from shop (50%)..."; }));
    EXPECT_EQ(model.detail, nullptr);
    source.slow_names = false;
    EXPECT_TRUE(reaches([&] { return model.detail_of(shop) != nullptr && model.progress.empty(); }));
}

TEST_F(FeedTest, APausedViewKeepsItsFiguresAndCanStillOpenAProcess) {
    feed.update(model, view);
    const SharedSnapshot frozen = model.overview;
    view.paused = true;
    ASSERT_TRUE(eventually([&] { return feed.refreshes() > 3; }));
    feed.follow(shop, true);
    ASSERT_TRUE(reaches([&] { return model.detail_of(shop) != nullptr; }));
    EXPECT_EQ(model.overview, frozen);
    view.paused = false;
    feed.follow(shop, false);
    const int taken = source.taken;
    EXPECT_TRUE(reaches([&] { return model.overview->time > host.time + std::chrono::seconds(taken); }));
}

TEST_F(FeedTest, KeepsTheLastFiguresThroughAFailureAndRecovers) {
    source.broken = true;
    ASSERT_TRUE(reaches([&] { return !model.failure.empty(); }));
    const Screen screen = layout(model, view, {80, 24});
    EXPECT_THAT(screen.lines[0].text(), testing::HasSubstr("STALE"));
    EXPECT_EQ(screen.lines[22].text(), "the line is down");
    EXPECT_EQ(model.overview->processes.size(), 3);
    source.broken = false;
    EXPECT_TRUE(reaches([&] { return model.failure.empty(); }));
}

TEST_F(FeedTest, SaysWhyATraceCouldNotStart) {
    feed.perform({Action::Verb::StartTrace, Pid{2}});
    ASSERT_TRUE(reaches([&] { return view.message.is_error; }));
    EXPECT_EQ(view.message.text, "pid 2 is a kernel thread");
}

}  // namespace
}  // namespace heaptap::top
