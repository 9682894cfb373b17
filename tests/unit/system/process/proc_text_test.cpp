#include <gtest/gtest.h>

#include "system/cgroup/cgroups.h"
#include "system/process/mappings.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr std::string_view kMaps =
    "1000-2000 r--p 00000000 fe:00 12      /opt/my app (deleted)\n"
    "2000-5000 r-xp 00001000 fe:00 12      /opt/my app (deleted)\n"
    "nonsense\n"
    "6000-8000 rwxp 00000000 00:00 0 \n"
    "8000-9000 r-xs 00000000 00:01 7       /memfd:code (deleted)\n"
    "9000-a000 r--p 00000000 fe:00 13      /var/data\n"
    "a000-b000 r-xp 00000000 00:00 0       [vdso]\n";

TEST(ProcText, MappingsKeepSpacesInPathsAndSkipNonsense) {
    const std::vector<Mapping> mappings = parse_mappings(kMaps);
    ASSERT_EQ(mappings.size(), 6U);
    EXPECT_EQ(mappings[1].path, "/opt/my app");
    EXPECT_EQ(mappings[1].file_offset, 0x1000U);
    EXPECT_EQ(mappings[1].inode, 12U);
    EXPECT_TRUE(mappings[1].executable);
    EXPECT_EQ(measure_code(mappings).image_bytes, 0x4000U);
    EXPECT_EQ(measure_code(mappings).jit_bytes, 0x3000U);
}

TEST(ProcText, StatusGivesThePidInTheInnermostNamespace) {
    const ProcessStatus status = parse_status("State:\tZ (zombie)\nTgid:\t412\nNStgid:\t412\t7\nThreads:\t3\n");
    EXPECT_EQ(status.process, Pid{412});
    EXPECT_EQ(status.inner_pid, 7);
    EXPECT_TRUE(status.zombie);
    EXPECT_FALSE(status.has_memory);
}

TEST(ProcText, PageFaultsAreFoundWhateverTheName) {
    EXPECT_EQ(parse_page_faults("9 (a) 1 (b) S 1 9 9 0 -1 4194304 100 5 20 6"), 120U);
    EXPECT_EQ(parse_page_faults(""), std::nullopt);
}

TEST(ProcText, CpuQuotas) {
    EXPECT_EQ(parse_cpu_quota("25000 100000\n"), 0.25);
    EXPECT_EQ(parse_cpu_quota("max 100000\n"), std::nullopt);
    EXPECT_EQ(parse_cpu_quota("-1\n100000\n"), std::nullopt);
}

}  // namespace
}  // namespace heaptap
