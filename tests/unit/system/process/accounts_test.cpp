#include "system/cgroup/accounts.h"

#include <gmock/gmock.h>

#include "support/paths.h"

namespace heaptap::test {
namespace {

std::map<std::string, Bytes> by_use(const Account& account) {
    std::map<std::string, Bytes> parts;
    for (const AccountPart& part : account.parts) {
        if (part.bytes != 0) parts[part.use + (part.reclaimable ? "*" : "")] = part.bytes;
    }
    return parts;
}

using Parts = std::map<std::string, Bytes>;

TEST(Account, OfVersionTwoSplitsSharedMemoryFromThePageCache) {
    const TemporaryFolder folder;
    write_text(folder / "memory.current", "1000\n");
    write_text(folder / "memory.max", "max\n");
    write_text(folder / "memory.events", "oom 3\noom_kill 2\n");
    write_text(folder / "memory.stat",
               "anon 100\nfile 500\nshmem 200\nsock 50\nslab_reclaimable 70\nslab_unreclaimable 30\n");
    const Account account = account_of(MemoryCgroup::in_folder(folder.path(), "/shop").value(), 1 << 30).value();
    EXPECT_EQ(by_use(account), (Parts{{"processes", 100},
                                      {"shared memory", 200},
                                      {"page cache*", 300},
                                      {"sockets", 50},
                                      {"reclaimable slabs*", 70},
                                      {"slabs", 30},
                                      {"other kernel memory", 250}}));
    EXPECT_EQ(account.limit_bytes, std::nullopt);
    EXPECT_EQ(account.oom_kills, 2U);
}

TEST(Account, OfVersionOneHasTheKernelAsItsRemainder) {
    const TemporaryFolder folder;
    EXPECT_FALSE(MemoryCgroup::in_folder(folder.path(), "/shop"));
    write_text(folder / "memory.usage_in_bytes", "1000\n");
    write_text(folder / "memory.limit_in_bytes", "4096\n");
    write_text(folder / "memory.stat", "rss 1\ntotal_rss 100\ntotal_cache 500\ntotal_shmem 200\n");
    const Account account = account_of(MemoryCgroup::in_folder(folder.path(), "/shop").value(), 1 << 30).value();
    EXPECT_EQ(by_use(account),
              (Parts{{"processes", 100}, {"shared memory", 200}, {"page cache*", 300}, {"other kernel memory", 400}}));
    EXPECT_EQ(account.limit_bytes, 4096U);
}

TEST(Account, OfTheHostIsAllThatIsNotFree) {
    const Account account = host_account_from(
        "MemTotal: 100 kB\nMemFree: 40 kB\nBuffers: 1 kB\nCached: 19 kB\nAnonPages: 30 kB\nShmem: 5 kB\nSUnreclaim: 6 "
        "kB\n",
        "slabinfo - version: 2.1\n# name <active_objs>\nfilp 5 10 256 16 1\ndentry 90 100 192 21 1\n");
    EXPECT_EQ(by_use(account), (Parts{{"processes", 30 << 10},
                                      {"shared memory", 5 << 10},
                                      {"page cache*", 15 << 10},
                                      {"slabs", 6 << 10},
                                      {"other kernel memory", 4 << 10}}));
    EXPECT_THAT(account.slab_caches,
                testing::ElementsAre(BlockGroup{"dentry", 90, 19200}, BlockGroup{"filp", 5, 2560}));
}

}  // namespace
}  // namespace heaptap::test
