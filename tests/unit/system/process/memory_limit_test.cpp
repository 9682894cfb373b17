#include "system/cgroup/memory_limit.h"

#include <gmock/gmock.h>

#include "support/paths.h"

namespace heaptap::test {
namespace {

struct CgroupLimits : testing::Test {
    void write(const std::string& cgroup, const std::map<std::string, std::string>& files) const {
        const std::filesystem::path folder = root / ("sys/fs/cgroup" + cgroup);
        create_directories(folder);
        write_text(folder / "cgroup.procs", "7\n");
        for (const auto& [name, text] : files) write_text(folder / name, text);
    }
    [[nodiscard]] std::optional<MemoryLimit> limit(std::string_view memberships, Pid pid = Pid{8}) const {
        return tightest_memory_limit(MemoryCgroup::holding(pid, parse_cgroups(memberships), {root.path()}), 1'000'000);
    }

    TemporaryFolder root;
};

TEST_F(CgroupLimits, InV2TheAncestorWithTheLeastRoomCounts) {
    write("/a", {{"memory.max", "9000\n"},
                 {"memory.current", "8800\n"},
                 {"memory.stat", "inactive_file 30\nactive_file 20\n"}});
    write("/a/b", {{"memory.max", "1000\n"}, {"memory.current", "100\n"}});
    write("/a/b/c", {{"memory.max", "max\n"}, {"memory.current", "100\n"}});
    EXPECT_EQ(limit("0::/a/b/c\n"), (MemoryLimit{"/a", 9000, 8800, 50}));
}

TEST_F(CgroupLimits, InV1AHugeNumberIsNoLimit) {
    write("/memory/free", {{"memory.limit_in_bytes", "9223372036854771712\n"}, {"memory.usage_in_bytes", "5\n"}});
    write("/memory/held", {{"memory.limit_in_bytes", "4096\n"},
                           {"memory.usage_in_bytes", "500\n"},
                           {"memory.stat", "active_file 1\ntotal_active_file 9\n"}});
    EXPECT_EQ(limit("4:memory:/free\n3:cpu:/held\n0::/\n"), std::nullopt);
    EXPECT_EQ(limit("4:memory:/held\n"), (MemoryLimit{"/held", 4096, 500, 9}));
}

TEST_F(CgroupLimits, HeaptapsOwnContainerSaysNothingOfAProcessOutsideIt) {
    write("", {{"memory.max", "1000\n"}, {"memory.current", "100\n"}});
    EXPECT_EQ(limit("0::/../other\n"), std::nullopt);
    EXPECT_EQ(limit("0::/not/mounted/here\n"), std::nullopt);
    EXPECT_EQ(limit("0::/\n").value().room(), 900);
}

TEST_F(CgroupLimits, MemoryHighIsALimitThatThrottles) {
    write("/a", {{"memory.max", "9000\n"}, {"memory.high", "6000\n"}, {"memory.current", "5000\n"}});
    write("/b", {{"memory.max", "9000\n"}, {"memory.high", "max\n"}, {"memory.current", "5000\n"}});
    EXPECT_EQ(limit("0::/a\n"), (MemoryLimit{"/a", 6000, 5000, 0, true}));
    EXPECT_EQ(limit("0::/b\n"), (MemoryLimit{"/b", 9000, 5000, 0}));
}

TEST_F(CgroupLimits, InV1AContainerHasOnlyItsOwnSubtreeMounted) {
    write("/memory", {{"memory.limit_in_bytes", "4096\n"}, {"memory.usage_in_bytes", "500\n"}});
    EXPECT_EQ(limit("4:memory:/docker/abc\n", Pid{7}), (MemoryLimit{"/docker/abc", 4096, 500, 0}));
    EXPECT_EQ(limit("4:memory:/docker/other\n", Pid{8}), std::nullopt);
}

TEST(MachineMemory, WhatIsNotAvailableIsCharged) {
    EXPECT_EQ(machine_memory_from("MemTotal:  10 kB\nMemFree:  1 kB\nMemAvailable:  4 kB\n"),
              (MemoryLimit{"", 10 << 10, 6 << 10, 0}));
}

}  // namespace
}  // namespace heaptap::test
