#include "system/service/selection.h"

#include <fmt/core.h>
#include <gmock/gmock.h>

#include "support/paths.h"

namespace heaptap::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

/// A made-up /proc, in which a higher pid has more memory.
class ProcessSelection : public testing::Test {
  protected:
    void SetUp() override {
        add(10, 1, "nginx", "0::/system.slice/nginx.service\n");
        add(11, 10, "nginx", "0::/system.slice/nginx.service/workers\n");
        add(12, 11, "a-very-long-nam", "0::/system.slice/nginx.service-old.service\n");
        add(20, 1, "redis", fmt::format("0::/system.slice/docker-{}.scope/init\n", shop_id));
        add(21, 1, "conmon", fmt::format("0::/machine.slice/libpod-conmon-{}.scope\n", shop_id));
        add(30, 1, "db", fmt::format("4:memory:/docker/{0}\n1:name=systemd:/docker/{0}\n", std::string(64, 'b')));
        write("proc/2/status", "Name:\tkthreadd\nPPid:\t0\nThreads:\t1\n");
        write("var/lib/docker/containers/" + shop_id + "/config.v2.json", R"({"Name":"/shop"})");
    }

    void write(const std::string& path, const std::string& text) const {
        std::filesystem::create_directories(std::filesystem::path(root / path).parent_path());
        write_text(root / path, text);
    }

    void add(int pid, int parent, const std::string& comm, const std::string& cgroup) const {
        write(fmt::format("proc/{}/status", pid), fmt::format("PPid:\t{}\nVmRSS:\t{} kB\n", parent, pid));
        write(fmt::format("proc/{}/comm", pid), comm + '\n');
        write(fmt::format("proc/{}/cgroup", pid), cgroup);
    }

    [[nodiscard]] ProcessList list() const { return ProcessList(root / "proc", {root.path()}); }

    [[nodiscard]] std::vector<int> select(const ProcessQuery& query) const {
        std::vector<int> numbers;
        for (const Pid pid : list().select(query)) numbers.push_back(raw(pid));
        return numbers;
    }

    TemporaryFolder root;
    std::string shop_id = "cafe12" + std::string(58, 'a');
};

TEST_F(ProcessSelection, ByNamePidAndTree) {
    EXPECT_THAT(select({.comms = {"nginx"}}), ElementsAre(11, 10));
    EXPECT_THAT(select({.comms = {"a-very-long-name", "ngin"}}), ElementsAre(12));
    EXPECT_THAT(select({.pids = {Pid{10}}, .tree = true}), ElementsAre(12, 11, 10));
    EXPECT_THAT(select({.all = true}), ElementsAre(30, 21, 20, 12, 11, 10));
}

TEST_F(ProcessSelection, AUnitIsItsCgroupAndAllBelow) {
    for (const char* name : {"nginx", "nginx.service"}) {
        const std::vector<CgroupMembership> cgroups = list().cgroups_of_unit(name);
        ASSERT_EQ(cgroups.size(), 1U);
        EXPECT_EQ(cgroups[0].path, "/system.slice/nginx.service");
        EXPECT_THAT(select({.cgroups = cgroups}), ElementsAre(11, 10));
    }
    EXPECT_THAT(list().cgroups_of_unit("ngin"), IsEmpty());
}

TEST_F(ProcessSelection, AContainerGoesByNameOrIdWithoutItsMonitor) {
    for (const std::string& name : {std::string("shop"), std::string("cafe12"), shop_id}) {
        EXPECT_THAT(select({.cgroups = list().cgroups_of_container(name)}), ElementsAre(20)) << name;
    }
    EXPECT_THAT(select({.cgroups = list().cgroups_of_container("bbbb")}), ElementsAre(30));
    for (const char* name : {"sho", "caf", "aaaa"}) EXPECT_THAT(list().cgroups_of_container(name), IsEmpty()) << name;
}

TEST_F(ProcessSelection, ANameAlsoMatchesTheExecutable) {
    add(40, 1, "node-MainThread", "0::/\n");
    add(41, 1, "MainThread", "0::/\n");
    std::filesystem::create_symlink("/usr/bin/node", root / "proc/40/exe");
    std::filesystem::create_symlink("/opt/old/node (deleted)", root / "proc/41/exe");
    EXPECT_THAT(select({.comms = {"node"}}), ElementsAre(41, 40));
    EXPECT_THAT(select({.comms = {"MainThread"}}), ElementsAre(41));
    EXPECT_THAT(select({.comms = {"nod"}}), IsEmpty());
}

}  // namespace
}  // namespace heaptap::test
