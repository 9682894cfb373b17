// What the other tests take for granted about a guest. Were it untrue, they could pass while showing nothing.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

TEST(Guest, KernelCodeCanBePreempted) {
    ASSERT_EQ(mount("debugfs", "/sys/kernel/debug", "debugfs", 0, nullptr), 0);
    EXPECT_THAT(read_text("/sys/kernel/debug/sched/preempt"), HasSubstr("(full)"));
    umount("/sys/kernel/debug");
}

TEST(Guest, CgroupsLimitMemoryAndCpu) {
    EXPECT_THAT(read_text("/sys/fs/cgroup/cgroup.subtree_control"), HasSubstr("cpu memory"));
}

TEST(Guest, HasOverlayfs) { EXPECT_THAT(read_text("/proc/filesystems"), HasSubstr("overlay")); }

TEST(Guest, HasNoNetworkButLoopback) {
    EXPECT_EQ(run({"ls", "/sys/class/net"}).out, "lo\n");
    EXPECT_EQ(read_text("/sys/class/net/lo/carrier"), "1\n");
}

TEST(Guest, CannotWriteToTheCheckout) { EXPECT_ANY_THROW(write_text(source_path("written-by-a-guest"), "")); }

}  // namespace
}  // namespace heaptap::test
