#include "system/service/labels.h"

#include <gtest/gtest.h>

#include "support/paths.h"

namespace heaptap::test {
namespace {

using namespace std::chrono_literals;

class Labelling : public testing::Test {
  protected:
    static std::string id() { return "0123456789ab" + std::string(52, 'f'); }

    /// `unit|container`
    std::string labels(const std::string& cgroup, Duration time = 1s) {
        const Labels found = labeller_.labels_of(parse_cgroups("0::" + cgroup + "\n"), Instant(time));
        return found.unit + "|" + found.container;
    }

    void write(const std::string& file, std::string_view text) const {
        const std::filesystem::path path = root_ / file;
        create_directories(path.parent_path());
        write_text(path, text);
    }
    void write_docker(std::string_view text) const {
        write("var/lib/docker/containers/" + id() + "/config.v2.json", text);
    }

  private:
    TemporaryFolder root_;
    Labeller labeller_{{root_ / "empty", root_.path()}};
};

TEST_F(Labelling, TheInnermostUnitCounts) {
    EXPECT_EQ(labels("/"), "|");
    EXPECT_EQ(labels("/system.slice/redis.service/workers"), "redis.service|");
    EXPECT_EQ(labels("/user.slice/user-1000.slice/user@1000.service/app.slice/shop.service"), "shop.service|");
    EXPECT_EQ(labels("/../../system.slice/cron.service"), "cron.service|");
}

TEST_F(Labelling, WithoutItsFilesAContainerHasItsShortId) {
    for (const std::string& cgroup :
         {"/docker/" + id(), "/system.slice/docker-" + id() + ".scope", "/kubepods/burstable/pod12-34/" + id(),
          "/kubepods.slice/cri-containerd-" + id() + ".scope", "/machine.slice/libpod-" + id() + ".scope/container"}) {
        EXPECT_EQ(labels(cgroup), "|0123456789ab") << cgroup;
    }
    EXPECT_EQ(labels("/machine.slice/libpod-conmon-" + id() + ".scope"), "|");
}

TEST_F(Labelling, MachinesAreNamedByTheirPaths) {
    EXPECT_EQ(labels("/lxc.payload.web/system.slice/nginx.service"), "nginx.service|web");
    EXPECT_EQ(labels("/lxc/101/ns"), "|101");
    EXPECT_EQ(labels("/lxc.monitor.web"), "|");
    EXPECT_EQ(labels("/machine.slice/machine-my\\x2dbox.scope/payload"), "|my-box");
    EXPECT_EQ(labels("/machine.slice/systemd-nspawn@box.service/payload/init.scope"), "init.scope|box");
}

TEST_F(Labelling, DockerNamesItsContainers) {
    write_docker(R"({"Config": {"Labels": null}, "Name": "/web"})");
    EXPECT_EQ(labels("/docker/" + id()), "|web");
}

TEST_F(Labelling, ContainerdNamesThePodAndTheContainer) {
    write("run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id() + "/config.json",
          R"({"annotations": {"io.kubernetes.cri.container-name": "app", "io.kubernetes.cri.sandbox-name": "shop-1",
                              "io.kubernetes.cri.sandbox-namespace": "prod"}})");
    EXPECT_EQ(labels("/kubepods/" + id()), "|prod/shop-1/app");
}

TEST_F(Labelling, SoDoesCrio) {
    write("run/containers/storage/overlay-containers/" + id() + "/userdata/config.json",
          R"({"annotations": {"io.kubernetes.container.name": "app", "io.kubernetes.pod.name": "shop-1",
                              "io.kubernetes.pod.namespace": "prod"}})");
    EXPECT_EQ(labels("/kubepods.slice/crio-" + id() + ".scope"), "|prod/shop-1/app");
}

TEST_F(Labelling, PodmanListsItsContainers) {
    write("var/lib/containers/storage/overlay-containers/containers.json",
          R"([7, {"id": "aa", "names": ["other"]}, {"id": ")" + id() + R"(", "names": ["db"]}])");
    EXPECT_EQ(labels("/machine.slice/libpod-" + id() + ".scope"), "|db");
}

TEST_F(Labelling, TheMountTableLeadsToAContainerdAnywhere) {
    Duration time = 1s;
    const std::string bundle = "/var/snap/microk8s/common/run/containerd/io.containerd.runtime.v2.task/k8s.io/" + id();
    write(bundle.substr(1) + "/config.json", R"({"annotations": {"nerdctl/name": "app"}})");
    write("proc/1/mounts", "anyone " + bundle + "/rootfs fuse rw 0 0\n");
    EXPECT_EQ(labels("/kubepods/" + id(), time += 1min), "|0123456789ab");
    write("proc/1/mounts", "proc /proc proc rw 0 0\noverlay " + bundle +
                               "/rootfs overlay rw,lowerdir=" + std::string(20'000, 'x') + " 0 0\n");
    EXPECT_EQ(labels("/kubepods/" + id(), time += 1min), "|app");
}

TEST_F(Labelling, AndToAnotherDataRootOfDocker) {
    write("big disk/docker/containers/" + id() + "/config.v2.json", R"({"Name": "/web"})");
    write("proc/1/mounts", "overlay /big\\040disk/docker/overlay2/77aa/merged overlay rw 0 0\n");
    EXPECT_EQ(labels("/docker/" + id()), "|web");
}

TEST(CpuShare, UnderCgroupV1AContainerFindsTheQuotaInTheHostsRoot) {
    const TemporaryFolder roots;
    const std::string pod = roots / "host/sys/fs/cgroup/cpu/kubepods/pod1";
    std::filesystem::create_directories(pod);
    write_text(pod + "/cpu.cfs_quota_us", "25000\n");
    write_text(pod + "/cpu.cfs_period_us", "100000\n");
    const auto memberships = parse_cgroups("4:cpu,cpuacct:/kubepods/pod1/app\n");
    EXPECT_EQ(cpu_share(memberships, {roots / "own"}), 1);
    EXPECT_EQ(cpu_share(memberships, {roots / "own", roots / "host"}), 0.25);
}

TEST_F(Labelling, ADamagedFileIsTriedAgainLaterAndANameIsReadOnce) {
    Duration time = 1s;
    for (const std::string& damaged :
         {std::string("{\"Name\":"), std::string("{\"Name\": 7}"), std::string(100'000, '[')}) {
        write_docker(damaged);
        EXPECT_EQ(labels("/docker/" + id(), time += 1min), "|0123456789ab");
    }
    write_docker(R"({"Name": "/web"})");
    EXPECT_EQ(labels("/docker/" + id(), time + 1s), "|0123456789ab");
    EXPECT_EQ(labels("/docker/" + id(), time + 1min), "|web");
    write_docker("");
    EXPECT_EQ(labels("/docker/" + id(), time + 1h), "|web");
}

}  // namespace
}  // namespace heaptap::test
