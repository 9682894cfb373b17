#include <fcntl.h>

#include "estate.h"
#include "system/helper/elf_outline.h"

namespace heaptap::test {
namespace {

namespace fs = std::filesystem;

/// Takes a core of a copy of the program, from gcore or from the kernel.
class CoreCensus : public testing::TestWithParam<std::string> {
  protected:
    void SetUp() override {
        fs::copy_file(program_path("estate"), program);
        Estate estate({"prlimit", "--core=unlimited", program}, folder.path());
        ASSERT_TRUE(waits_in_a_call(static_cast<Pid>(estate.number("sorter 1000000"))));
        live = census_of({estate.pid_text()});
        if (GetParam() == "gcore") {
            ASSERT_EQ(run({"gcore", "-o", folder / "core", estate.pid_text()}).status, 0);
        } else {
            estate.send("abort 0\n");
            estate.finish();
        }
        for (const auto& entry : fs::directory_iterator(folder.path())) {
            if (entry.path().filename().string().starts_with("core")) core = entry.path();
        }
        ASSERT_NE(core, "") << "kernel.core_pattern must be `core`";
    }

    TemporaryFolder folder;
    std::string program = folder / "shop";
    std::string core;
    Process live;
};

TEST_P(CoreCensus, ItsWalkerMayHaveOnlyTheProgramsThatItLists) {
    const std::set<std::string> listed = files_listed_in_core(Fd(open(core.c_str(), O_RDONLY | O_CLOEXEC)).get());
    EXPECT_TRUE(listed.contains(program));
    EXPECT_FALSE(listed.contains(program_path("estate")));
    EXPECT_FALSE(listed.contains(core));
}

TEST_P(CoreCensus, AgreesWithTheLiveProcessAlsoWhenFilesAreMovedOrCut) {
    const Process dead = census_of({"--core", core});
    EXPECT_EQ(dead.pid, live.pid);
    EXPECT_EQ(dead.comm, "shop");
    EXPECT_EQ(dead.rss_bytes, std::nullopt);
    EXPECT_EQ(dead.census.value().used_bytes, live.census.value().used_bytes);
    EXPECT_NEAR(dead.census->unreachable_bytes.value(), 20000 * kSessionBytes, 10 * kSessionBytes);
    EXPECT_EQ(finding_of_type(dead, "shop::Order"), finding_of_type(live, "shop::Order"));
    EXPECT_THAT(run_census({"--core", core}).out, AllOf(HasSubstr("from a core"), HasSubstr("sort_batch")));

    fs::rename(program, folder / "moved");
    EXPECT_THAT(run_census({"--core", core}).out, AllOf(HasSubstr("--exe"), Not(HasSubstr("open_orders"))));
    EXPECT_THAT(run_census({"--core", core, "--exe", "/bin/sh"}).out, HasSubstr("not the program that made the core"));
    EXPECT_THAT(run_census({"--core", core, "--exe", folder / "moved"}).out, HasSubstr("open_orders holds"));

    for (const std::uintmax_t size : {fs::file_size(core) / 2, std::uintmax_t{3} << 20U, std::uintmax_t{20000}}) {
        fs::resize_file(core, size);
        const Outcome cut = run_census({"--core", core});
        EXPECT_EQ(cut.status, 0) << cut.err;
        EXPECT_THAT(cut.out,
                    AllOf(HasSubstr("The core is cut short"), Not(HasSubstr("lost")), Not(HasSubstr("no heap"))))
            << size;
    }
    fs::resize_file(core, 100);
    EXPECT_THAT(run_census({"--core", core}).err, HasSubstr("it is cut short within its headers"));
}

INSTANTIATE_TEST_SUITE_P(Makers, CoreCensus, testing::Values("gcore", "kernel"),
                         [](const auto& test) { return test.param; });

TEST(CoreArgument, WhatIsNoCoreIsRefusedWithTheReason) {
    for (const auto& [path, reason] : {std::pair<std::string, std::string>(program_path("estate"), "it is a program"),
                                       {source_path("README.md"), "it is not a core file"},
                                       {"/dev/null", "no regular file"},
                                       {"/nonexistent", "No such file"}}) {
        const Outcome outcome = run_census({"--core", path});
        EXPECT_EQ(outcome.status, 1);
        EXPECT_THAT(outcome.err, HasSubstr(reason));
    }
}

}  // namespace
}  // namespace heaptap::test
