// Which files the opener opens, and what it does about a file system that does not answer.
#include <sys/stat.h>

#include "helpers.h"

namespace heaptap::test {
namespace {

/// A stripped `shop` in a root folder of its own, whose debug file only root can read.
class ShopInContainer : public testing::Test {
  protected:
    ShopInContainer() {
        std::filesystem::create_directory(root / "bin");
        output_of({"objcopy", "--only-keep-debug", program_path("binary_shop"), root / "bin/shop.debug"});
        output_of({"objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", program_path("binary_shop"), "shop"},
                  root / "bin");
        chmod((root / "bin/shop.debug").c_str(), 0);
    }

    std::optional<std::uint32_t> line_from(const NamingFiles& files) {
        const FileInspector::Names names = inspector.name(files, std::array{call.address});
        return names.locations.empty() ? std::nullopt : names.locations[0].frames[0].line;
    }

    const TemporaryFolder root;
    const Call call = calls_of(program_path("binary_shop")).at("main");
    FileInspector inspector{FileInspector::kTableLimits};
};

TEST_F(ShopInContainer, ItsDebugFileIsFoundThereAndOutlivesTheRoot) {
    const FileFacts facts =
        inspector.read_file(handle_of(root / "bin/shop"), "/bin/shop", open_folder(root.path()).get(), true);
    ASSERT_NE(facts.files.debug_file, nullptr);
    EXPECT_EQ(fcntl(facts.files.debug_file->fd(), F_GETFL) & O_PATH, O_PATH);
    std::filesystem::remove_all(root / "bin");
    EXPECT_EQ(line_from(facts.files), call.line);
}

TEST_F(ShopInContainer, AFrozenFileSystemIsWaitedForOnceAndUsedAgainWhenItThaws) {
    const FuseMirror mirror(root / "bin");
    const NamingFiles files{.file = handle_of(mirror.from_outside("shop")),
                            .debug_file = handle_of(mirror.from_outside("shop.debug"))};
    mirror.freeze();
    for (int attempt = 0; attempt < 20; attempt++) {
        const FileInspector::Names names = inspector.name(files, std::array{call.address});
        ASSERT_EQ(names.failure.value_or(Failure()).reason, "its file system does not answer");
    }
    // The server, the opener that waits for it, and the one that has stayed away from it since.
    const auto is_alive = [](Pid pid) { return !status_of(raw(pid), "VmRSS").empty(); };
    EXPECT_EQ(std::ranges::count_if(descendants_of(Pid{getpid()}), is_alive), 3);
    EXPECT_FALSE(files.file->changed());
    EXPECT_EQ(line_from({.file = handle_of(program_path("binary_shop"))}), call.line);

    mirror.thaw();
    EXPECT_TRUE(eventually([&] { return line_from(files) == call.line; }));
}

TEST_F(ShopInContainer, AFrozenPlaceForDebugFilesCostsNoProbe) {
    const FuseMirror mirror(root.path());
    const Fd frozen_root = open_folder(mirror.from_outside(""));
    mirror.freeze();
    const FileFacts facts =
        inspector.read_file(handle_of(system_library("libc.so.6")), "/lib/libc.so.6", frozen_root.get(), true);
    EXPECT_FALSE(facts.unwind_table.empty());
    ASSERT_EQ(facts.plan.plans.size(), 1);
    EXPECT_EQ(facts.plan.plans[0].allocator, "glibc");
    EXPECT_THAT(facts.failure.value_or(Failure()).reason, testing::HasSubstr("debug file"));
}

TEST(PerfMap, MustBeARegularFileOfTheProcesssUserOrOfRoot) {
    constexpr uid_t kUser = 1234;
    const TemporaryFolder root;
    std::filesystem::create_directory(root / "tmp");
    const std::string map = root / "tmp/perf-7.map";
    FileInspector inspector(FileInspector::kNameLimits);
    const auto name = [&] {
        const std::array<std::uint64_t, 1> address{0x1000};
        const FileInspector::Names names = inspector.name_jit_code(open_folder(root.path()).get(), 7, kUser, address);
        if (names.failure) return names.failure->reason;
        return names.locations.empty() ? "no map" : names.locations[0].frames[0].function.value_or("no entry");
    };
    EXPECT_EQ(name(), "no map");
    write_text(root / "tmp/other", "1000 10 compiled\n");
    std::filesystem::create_symlink("other", map);
    EXPECT_EQ(name(), "no map");
    std::filesystem::remove(map);
    ASSERT_EQ(mkfifo(map.c_str(), 0600), 0);
    EXPECT_EQ(name(), "no map");
    std::filesystem::rename(root / "tmp/other", map);
    EXPECT_EQ(name(), "compiled");
    ASSERT_EQ(chown(map.c_str(), kUser, kUser), 0);
    EXPECT_EQ(name(), "compiled");
    ASSERT_EQ(chown(map.c_str(), kUser + 1, kUser), 0);
    EXPECT_EQ(name(), "it belongs neither to the process's user nor to root");
}

}  // namespace
}  // namespace heaptap::test
