#include <gmock/gmock.h>

#include "cgroup.h"
#include "snapshot/snapshot_json.h"
#include "system/process/proc_files.h"

namespace heaptap::test {
namespace {

Snapshot snapshot_from(const Arguments& arguments) {
    const TemporaryFolder folder;
    const Outcome outcome = run(joined(joined({heaptap_path()}, arguments), {"-o", folder / "snapshot.json"}));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return load_snapshot(folder / "snapshot.json");
}

TEST(CensusInAGuest, LeavesSwappedPagesWhereTheyAre) {
    ASSERT_EQ(run({"sh", "-c", "/busybox mkswap /dev/ram0 && /busybox swapon /dev/ram0"}).status, 0);
    {
        Child estate({program_path("estate")});
        estate.ask("order 20000");
        estate.ask("page_out 0");
        const auto swapped = [&] {
            return parse_kibibytes(read_text(proc_path(Pid{estate.pid()}, "status")), "VmSwap:");
        };
        const std::optional<Bytes> before = swapped();
        ASSERT_GT(before, Bytes{1} << 20U);
        const Process process = snapshot_from({"census", estate.pid_text()}).processes.at(0);
        EXPECT_EQ(swapped(), before);
        EXPECT_THAT(process.notes, testing::Contains(testing::HasSubstr("is swapped out")));
        EXPECT_LT(process.census.value().unreachable_bytes.value_or(0), 1000U);
    }
    EXPECT_EQ(run({"/busybox", "swapoff", "/dev/ram0"}).status, 0);
}

TEST(UnitAndContainerSelectors, PickTheirProcessesForACensusAndATrace) {
    const Cgroup unit("shop.service");
    const Cgroup container("docker-" + std::string(64, 'e') + ".scope");
    Child in_unit(unit.around({program_path("estate")}));
    Child in_container(container.around({program_path("estate")}));
    in_unit.ask("order 1");
    in_container.ask("order 1");
    const auto only_pid = [](const Arguments& arguments) {
        const Snapshot snapshot = snapshot_from(arguments);
        return snapshot.processes.size() == 1 ? raw(snapshot.processes[0].pid) : 0;
    };
    EXPECT_EQ(only_pid({"census", "--quick", "--unit", "shop"}), in_unit.pid());
    EXPECT_EQ(only_pid({"census", "--quick", "--container", "eeee"}), in_container.pid());
    EXPECT_EQ(only_pid({"census", "--quick", "--cgroup", unit.path()}), in_unit.pid());
    EXPECT_EQ(only_pid({"attach", "--no-heap", "-d", "100ms", "--unit", "shop.service"}), in_unit.pid());
    EXPECT_THAT(run({heaptap_path(), "census", "--unit", "shed"}).err,
                testing::HasSubstr("no process runs in the unit 'shed'"));
}

}  // namespace
}  // namespace heaptap::test
