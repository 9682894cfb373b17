// Services of several processes.
#include "puppet.h"

namespace heaptap::test {
namespace {

TEST(Families, AnOlderChildIsPointedOutWithItsGrowth) {
    Puppet master;
    const std::string worker = master.ask("fork_child");
    Attached attached(master, {});
    master.ask("fill 320 100000");
    const Traced traced = attached.stop();
    ASSERT_EQ(traced.snapshot.processes.size(), 1U);
    const Descendant& child = traced.snapshot.processes[0].untraced_descendants.at(0);
    EXPECT_EQ(raw(child.pid), std::stoi(worker));
    EXPECT_NEAR(child.rss_change_bytes.value(), 32e6, 3e6);
    EXPECT_THAT(traced.out, testing::AllOf(testing::HasSubstr(worker), testing::HasSubstr("--tree")));
}

TEST(Families, TreeTracesOlderGrandchildrenAndPutsTheGrowingOneFirst) {
    Puppet master;
    const Puppet stranger;
    master.ask("fork_child");
    const std::string worker = master.ask("fork_child");
    Attached attached(master, {"--tree"});
    master.ask("fill 320 100000");
    const Traced traced = attached.stop();
    EXPECT_EQ(traced.snapshot.processes.size(), 3U);
    EXPECT_EQ(sum_over(traced.snapshot, "fill").live_bytes, 32'000'000U);
    const Process& grower = process_holding(traced.snapshot, "fill");
    EXPECT_EQ(raw(grower.pid), std::stoi(worker));
    EXPECT_GT(grower.pss_bytes, 32'000'000U);
    EXPECT_LT(traced.out.find(worker), traced.out.find(master.pid_text()));
}

double private_dirty_bytes(const std::string& pid) {
    const std::string text = read_text("/proc/" + pid + "/smaps_rollup");
    return 1024 * std::stod(text.substr(text.find("Private_Dirty:") + std::string_view("Private_Dirty:").size()));
}

TEST(Families, CheckingBlocksLeavesTheirPagesSharedWithAChild) {
    Puppet master;
    Attached attached(master, {"--budget", "10"});
    master.ask("fill 1000 20000");
    ASSERT_TRUE(eventually([&] { return master.ask("churn 10000 10") == "0" && !master.probed(); }));
    master.ask("fork_idle");
    const Snapshot snapshot = attached.stop().snapshot;
    EXPECT_TRUE(heap_of(process_holding(snapshot, "fill")).caveats.windowed);
    EXPECT_GT(sum_over(snapshot, "fill").live_bytes, 10e6);
    EXPECT_LT(private_dirty_bytes(master.pid_text()), 1e6);
}

}  // namespace
}  // namespace heaptap::test
