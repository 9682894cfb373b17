#include <fmt/core.h>

#include <csignal>

#include "estate.h"

namespace heaptap::test {
namespace {

namespace fs = std::filesystem;

Arguments as_nobody(Arguments command) {
    command.insert(command.begin(), {"setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"});
    return command;
}

/// A copy that any user may run.
std::string public_copy(const TemporaryFolder& folder, const std::string& file, const std::string& name) {
    fs::permissions(folder.path(), fs::perms::others_exec | fs::perms::others_read, fs::perm_options::add);
    fs::copy_file(file, folder / name);
    return folder / name;
}

TEST(CensusCommand, TellsWhatIsLostAndWhoHoldsTheRestOnOneScreen) {
    const Estate estate;
    const TemporaryFolder folder;
    const Outcome outcome = run_census({estate.pid_text(), "-o", folder / "census.json"});
    EXPECT_EQ(outcome.status, 0);
    EXPECT_EQ(outcome.err, "");
    EXPECT_THAT(outcome.out, ContainsRegex("1. 4.88 MiB is lost: (20,000|19,99.) shop::Session, with "));
    EXPECT_THAT(outcome.out, ContainsRegex(". open_orders holds 2.39 MiB: 20,000 shop::Order\n"));
    EXPECT_LE(std::ranges::count(outcome.out, '\n'), 24);
    EXPECT_EQ(run({heaptap_path(), "report", folder / "census.json"}).out, outcome.out);

    const Process process = load_snapshot(folder / "census.json").processes.at(0);
    EXPECT_EQ(process.verdict, std::nullopt);
    EXPECT_EQ(process.cmdline, Arguments{program_path("estate")});
    EXPECT_NEAR(process.census.value().unreachable_bytes.value(), 20000 * kSessionBytes, 10 * kSessionBytes);
    Bytes parts = 0;
    for (const MemoryPart& part : process.resident_by_kind) parts += part.bytes;
    EXPECT_EQ(parts, size_in(estate.id(), "smaps_rollup", "Rss:"));
}

TEST(CensusCommand, NamesAStrippedProgramsRootsByOffsetOrFromItsDebugFile) {
    const Estate estate({program_path("estate_stripped")});
    const std::string symbols = run({"nm", program_path("estate")}).out;
    const std::uint64_t variable = std::stoull(symbols.substr(symbols.find(" B open_orders") - 16, 16), nullptr, 16);
    EXPECT_EQ(finding_of_type(census_of({estate.pid_text()}), "shop::Order").held_by.value().at(0),
              fmt::format("estate_stripped+{:#x}", variable));

    const TemporaryFolder folder;
    const TemporaryFolder debug;
    ASSERT_EQ(run({"objcopy", "--only-keep-debug", program_path("estate"), debug / "estate.debug"}).status, 0);
    ASSERT_EQ(run({"strip", program_path("estate"), "-o", folder / "estate"}).status, 0);
    const Estate split({folder / "estate"});
    fs::remove(folder / "estate");
    EXPECT_EQ(finding_of_type(census_of({split.pid_text(), "--debug-dir", debug.path()}), "shop::Order")
                  .held_by.value()
                  .at(0),
              "open_orders");
}

TEST(CensusCommand, FollowsDeclaredTypesFromAGlobalWhereThereIsNoVtable) {
    Estate estate;
    estate.ask("sense 5000");
    const Process process = census_of({estate.pid_text()});
    const Finding sensors = finding_of_type(process, "shop::Sensor");
    EXPECT_EQ(sensors.held_by, Arguments{"plant"});
    const BlockGroup readings{"shop::Reading", 5000, Bytes{5000} * 256};
    EXPECT_THAT(sensors.groups, Contains(readings));
    EXPECT_THAT(process.census.value().groups, Contains(readings));
    EXPECT_EQ(finding_of_type(process, "shop::Order").held_by, (Arguments{"open_orders", "shop::Order*[]"}));
}

TEST(CensusCommand, WhatAFrameOfTheCLibraryHoldsIsItsCallers) {
    Estate estate;
    ASSERT_TRUE(waits_in_a_call(static_cast<Pid>(estate.number("waiter 30000000"))));
    EXPECT_THAT(census_of({estate.pid_text()}).findings.at(0).held_by.value().at(0),
                ContainsRegex("await_batch.* on the stack of thread waiter$"));
}

TEST(CensusCommand, NamesTheThreadAndFunctionThatHoldABlock) {
    Estate estate;
    ASSERT_TRUE(waits_in_a_call(static_cast<Pid>(estate.number("sorter 30000000"))));
    EXPECT_THAT(census_of({estate.pid_text()}).findings.at(0).held_by.value().at(0),
                ContainsRegex("sort_batch.* on the stack of thread sorter$"));

    estate.ask("end_main_thread 0");
    ASSERT_TRUE(eventually([&] { return read_status(estate.id())->zombie; }));
    EXPECT_EQ(finding_of_type(census_of({estate.pid_text()}), "shop::Order").held_by.value().at(0), "open_orders");
}

TEST(CensusCommand, PeeksAreEscapedAndNeverSaved) {
    Estate estate;
    estate.ask("sorter 100000");
    const TemporaryFolder folder;
    EXPECT_THAT(run_census({estate.pid_text()}).out, Not(HasSubstr("secret")));
    const Outcome outcome = run_census({estate.pid_text(), "--peek", "--top", "20", "-o", folder / "census.json"});
    EXPECT_THAT(outcome.out, AllOf(HasSubstr(R"(Peek: "secret\x1b[2J)"), Not(HasSubstr("\x1b"))));
    EXPECT_THAT(read_text(folder / "census.json"), AllOf(HasSubstr("shop::Session"), Not(HasSubstr("secret"))));
    EXPECT_EQ(run_census({estate.pid_text(), "--peek", "--format", "json"}).status, 2);
}

TEST(CensusCommand, WithoutPointersNothingIsCalledLostOrNotLost) {
    const Estate estate;
    for (const Arguments& flags :
         {Arguments{estate.pid_text(), "--quick"}, {estate.pid_text(), "--memory-limit", "64k"}}) {
        const Census totals = census_of(flags).census.value();
        EXPECT_EQ(totals.unreachable_bytes, std::nullopt);
        EXPECT_GE(totals.used_blocks, 60000U);
        EXPECT_THAT(run_census(flags).out, AllOf(HasSubstr("pointers not followed"), HasSubstr("20,000")));
    }
}

TEST(CensusCommand, SelectsByNameAndTree) {
    const TemporaryFolder folder;
    const std::string name = fmt::format("estate{}", getpid());
    Estate estate({public_copy(folder, program_path("estate"), name)});
    const auto child = static_cast<Pid>(estate.number("fork 0"));
    for (const Arguments& selector : {Arguments{name}, {"--comm", name}, {"-p", estate.pid_text(), "--tree"}}) {
        std::vector<Pid> pids;
        for (const Process& process : census_snapshot(selector).processes) {
            pids.push_back(process.pid);
            EXPECT_EQ(finding_of_type(process, "shop::Order").held_by.value().at(0), "open_orders");
        }
        EXPECT_THAT(pids, testing::UnorderedElementsAre(estate.id(), child));
    }
    EXPECT_THAT(run_census({name}).out, ContainsRegex("RSS +IN USE +LOST +FREE +PROCESS"));
    const Outcome none = run_census({name + "x"});
    EXPECT_EQ(none.status, 1);
    EXPECT_THAT(none.err, HasSubstr("no process is called"));
    EXPECT_EQ(run_census({}).status, 2);
}

TEST(CensusCommand, NeedsNoRootForOnesOwnProcessAndSaysWhyOthersAreClosed) {
    const TemporaryFolder folder;
    const std::string heaptap = public_copy(folder, heaptap_path(), "heaptap");
    const auto census_as_nobody = [&](const Child& target) {
        return run(as_nobody({heaptap, "census", target.pid_text()}));
    };
    Estate own(as_nobody({public_copy(folder, program_path("estate"), "estate")}));
    EXPECT_THAT(census_as_nobody(own).out, HasSubstr("open_orders holds"));

    own.ask("undumpable 0");
    EXPECT_THAT(census_as_nobody(own).err, ContainsRegex("may not be read: .*undumpable.*sudo"));
    const Outcome refused = census_as_nobody(Estate());
    EXPECT_EQ(refused.status, 1);
    EXPECT_THAT(refused.err, HasSubstr("belongs to another user"));
}

TEST(CensusCommand, ReadsFilesAsAProcessInAnotherMountNamespaceSeesThem) {
    const TemporaryFolder folder;
    const Estate estate({"unshare", "--mount", "sh", "-ec",
                         R"(mount -t tmpfs app "$0"; cp "$1" "$0/app"; exec "$0/app")", folder.path(),
                         program_path("estate")});
    ASSERT_FALSE(fs::exists(folder / "app"));
    EXPECT_THAT(run_census({estate.pid_text()}).out, HasSubstr("open_orders holds"));
}

TEST(CensusCommand, ACorruptHeapIsSaidToBeSo) {
    for (const char* line : {"corrupt 1", "corrupt 2", "corrupt 3"}) {
        Estate estate;
        estate.ask(line);
        const Census totals = census_of({estate.pid_text()}).census.value();
        EXPECT_GT(totals.heaps.at(0).unread_bytes, 0U) << line;
        EXPECT_THAT(totals.caveats, Not(testing::IsEmpty())) << line;
    }
}

TEST(CensusCommand, DiffShowsTheGroupThatGrew) {
    Estate estate;
    const TemporaryFolder folder;
    run_census({estate.pid_text(), "-o", folder / "old.json"});
    estate.ask("order 10000");
    run_census({estate.pid_text(), "-o", folder / "new.json"});
    const Outcome diff = run({heaptap_path(), "diff", folder / "old.json", folder / "new.json", "--fail-over", "1M"});
    EXPECT_EQ(diff.status, 3);
    EXPECT_THAT(
        diff.out,
        ContainsRegex("^Heap in use \\+1.07 MiB.*\n +\\+1.07 MiB +2.14 MiB +3.20 MiB +shop::Order +open_orders\n"));
}

TEST(CensusCommand, ShowsProgressOnATerminalAndEndsAtCtrlC) {
    Estate estate;
    for (int copy = 0; copy < 200; copy++) estate.ask("fork 0");  // many seconds of work
    Child terminal({"script", "--quiet", "--return", "--command",
                    fmt::format("exec {} census {} --tree", heaptap_path(), estate.pid()), "/dev/null"});
    ASSERT_TRUE(eventually([&] { return terminal.out().find("%)") != std::string::npos; }));
    terminal.send("\x03");
    ASSERT_TRUE(eventually([&] { return !terminal.running(); }));
    const Outcome outcome = terminal.finish();
    EXPECT_EQ(outcome.status, 128 + SIGINT);
    EXPECT_THAT(outcome.out, HasSubstr("the census was interrupted"));
}

}  // namespace
}  // namespace heaptap::test
