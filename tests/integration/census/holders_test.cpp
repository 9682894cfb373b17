// What the report says of holders.
#include "estate.h"

namespace heaptap::test {
namespace {

/// A shape of the program `live_heaps`, which has 4,000 nodes of 320 bytes.
class Shape : public Child {
  public:
    explicit Shape(const std::string& shape, const std::string& folder = {})
        : Child({"prlimit", "--core=unlimited", program_path("live_heaps"), shape}, folder) {
        EXPECT_EQ(read_line(), "ready");
        EXPECT_TRUE(waits_in_a_call(Pid{pid()}));
    }

    [[nodiscard]] std::string report() const { return run_census({pid_text()}).out; }
};

TEST(HolderWords, AThreadLocalVariableGoesByItsName) {
    EXPECT_THAT(Shape("thread_local").report(), HasSubstr("thread_head holds 1.22 MiB: 4,000 x 320-byte blocks"));
}

TEST(HolderWords, OtherRootsAreNamed) {
    const Shape ring("interior");
    const Process process = census_of({ring.pid_text()});
    const auto nodes = std::ranges::find(process.findings, MemoryKind::Held, &Finding::kind);
    ASSERT_NE(nodes, process.findings.end());
    EXPECT_EQ(nodes->held_by.value().front(), "global_owner");
    EXPECT_THAT(nodes->also_held_by, testing::ElementsAre("cursor"));
    EXPECT_THAT(nodes->evidence, testing::Contains(HasSubstr("cursor")));
}

TEST(HolderWords, TheSummaryCountsTheBlocksThatMakeUpTheBytes) {
    EXPECT_THAT(Shape("handles").report(), HasSubstr("cursor holds 1.34 MiB: 4,000 x 320-byte blocks"));
    EXPECT_THAT(Shape("mixed").report(), HasSubstr(": 4,001 blocks of several sizes"));
    EXPECT_THAT(Shape("buffers").report(), HasSubstr(": 2,000 blocks of 16.0 KiB to 20.0 KiB"));
}

TEST(HolderWords, BuffersOfPendingReadsAreNotCalledLost) {
    EXPECT_THAT(Shape("pending").report(), AllOf(HasSubstr("1.22 MiB may be held by pending io_uring requests"),
                                                 Not(HasSubstr("is lost")), Not(HasSubstr("of it lost"))));
}

class LeftOutOfCore : public testing::TestWithParam<std::string> {
  protected:
    static std::string report_on_core(const std::string& name) {
        const TemporaryFolder folder;
        Shape shape(name, folder.path());
        if (GetParam() == "gcore") {
            EXPECT_EQ(run({"gcore", "-o", folder / "core", shape.pid_text()}).status, 0);
        } else {
            shape.signal(SIGABRT);
            shape.finish();
        }
        return run_census({"--core", std::filesystem::directory_iterator(folder.path())->path()}).out;
    }
};

TEST_P(LeftOutOfCore, WhatItHeldIsNotCalledLostButALeakIs) {
    EXPECT_THAT(report_on_core("left_out"),
                AllOf(HasSubstr("may be held by memory that was left out of the core"), Not(HasSubstr("is lost"))));
    EXPECT_THAT(report_on_core("leak"), HasSubstr("1.22 MiB is lost"));
}

INSTANTIATE_TEST_SUITE_P(Makers, LeftOutOfCore, testing::Values("gcore", "kernel"),
                         [](const auto& test) { return test.param; });

}  // namespace
}  // namespace heaptap::test
