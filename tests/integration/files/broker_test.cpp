// What an opener hands to a confined child that names a path.
#include <sys/mman.h>

#include "helpers.h"
#include "system/helper/file_broker.h"

namespace heaptap::test {
namespace {

class Broker : public testing::Test {
  protected:
    /// Makes a stripped program and `NAME.debug`.
    void build(const std::string& name, const std::string& options) {
        write_text(folder / (name + ".c"), "int " + name + "; int main(void) { return 0; }");
        const std::string script =
            "cc -g $1 -c $0.c; cc $1 $0.o -o $0; objcopy --only-keep-debug $0 $0.debug; "
            "objcopy --strip-all --add-gnu-debuglink=$0.debug $0";
        output_of({"sh", "-ec", script, name, options}, folder.path());
    }
    bool add(const std::string& name) { return broker.add_program(Fd(open((folder / name).c_str(), O_RDONLY)).get()); }
    bool opens(const std::string& name) {
        return static_cast<bool>(broker.open_debug_file(SearchRoot::OwnRoot, folder / name, -1));
    }

    TemporaryFolder folder;
    Fd status_file{memfd_create("status", MFD_CLOEXEC)};
    StallGuard guard{{}, status_file.get()};
    FileBroker broker{guard, {}};
};

TEST_F(Broker, OnlyTheDebugFileOfAGivenProgramIsOpened) {
    build("ours", "-Wl,--build-id");
    build("theirs", "-Wl,--build-id");
    EXPECT_FALSE(opens("ours.debug"));
    ASSERT_TRUE(add("ours"));
    EXPECT_TRUE(opens("ours.debug"));
    for (const char* other : {"theirs", "theirs.debug", "theirs.o", "ours.c"}) EXPECT_FALSE(opens(other)) << other;
    EXPECT_FALSE(broker.open_debug_file(SearchRoot::Folder, folder.path(), -1));
}

TEST_F(Broker, AProgramIsOpenedOnlyIfTheTargetMapsIt) {
    build("ours", "");
    const std::vector<Mapping> own = read_mappings(Pid{getpid()}).value();
    const Mapping mapped = *std::ranges::find_if(own, &Mapping::executable);
    const auto opens_mapped = [&](const Mapping& mapping) {
        return bool(broker.open_mapped(Pid{getpid()}, mapping, -1));
    };
    EXPECT_FALSE(opens_mapped(mapped));
    broker.set_mapped({{mapped.path, mapped.inode}});
    EXPECT_TRUE(opens_mapped(mapped));
    EXPECT_FALSE(opens_mapped({.inode = mapped.inode + 1, .path = mapped.path}));
    EXPECT_FALSE(opens_mapped({.inode = mapped.inode, .path = folder / "ours"}));
    EXPECT_FALSE(broker.open_mapped(std::nullopt, {.inode = 1, .path = folder / "ours"}, -1));
}

TEST_F(Broker, WithoutABuildIdTheChecksumMustMatch) {
    build("ours", "-Wl,--build-id=none");
    build("theirs", "-Wl,--build-id=none");
    ASSERT_TRUE(add("ours"));
    EXPECT_TRUE(opens("ours.debug"));
    std::filesystem::rename(folder / "theirs.debug", folder / "ours.debug");
    EXPECT_FALSE(opens("ours.debug"));
}

TEST_F(Broker, ACoreIsNeverOpenedEvenWithTheRightBuildId) {
    build("ours", "-Wl,--build-id");
    ASSERT_TRUE(add("ours"));
    std::string bytes = read_text(folder / "ours.debug");
    overwrite(bytes, offsetof(Elf64_Ehdr, e_type), Elf64_Half{ET_CORE});
    write_text(folder / "ours.debug", bytes);
    EXPECT_FALSE(opens("ours.debug"));
    EXPECT_FALSE(add("ours.debug"));
}

TEST_F(Broker, SplitUnitsAreOpenedOnlyForAProgramThatHasThem) {
    build("plain", "-Wl,--build-id");
    build("split", "-gsplit-dwarf");
    ASSERT_TRUE(add("plain") && add("plain.debug"));
    EXPECT_FALSE(opens("split.dwo"));
    ASSERT_TRUE(add("split.debug"));
    EXPECT_TRUE(opens("split.dwo"));
    EXPECT_FALSE(opens("plain.o"));
}

TEST_F(Broker, AFileThatIsCutAnywhereIsReadSafely) {
    build("ours", "-Wl,--build-id");
    build("theirs", "-Wl,--build-id");
    ASSERT_TRUE(add("ours"));
    for (auto size = std::filesystem::file_size(folder / "theirs.debug"); size > 7; size -= 7) {
        std::filesystem::resize_file(folder / "theirs.debug", size);
        EXPECT_FALSE(opens("theirs.debug")) << size;
    }
}

}  // namespace
}  // namespace heaptap::test
