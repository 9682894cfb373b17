// What an opener hands to a confined child that names a path.
#include <sys/mman.h>

#include "helpers.h"
#include "inspector/helper/debug_file_gate.h"

namespace heaptap::test {
namespace {

class OpenersGate : public testing::Test {
  protected:
    /// Makes a stripped program and `NAME.debug`.
    void build(const std::string& name, const std::string& options) {
        write_text(folder / (name + ".c"), "int " + name + "; int main(void) { return 0; }");
        const std::string script =
            "cc -g $1 -c $0.c; cc $1 $0.o -o $0; objcopy --only-keep-debug $0 $0.debug; "
            "objcopy --strip-all --add-gnu-debuglink=$0.debug $0";
        output_of({"sh", "-ec", script, name, options}, folder.path());
    }
    bool add(const std::string& name) { return gate.add_program(Fd(open((folder / name).c_str(), O_RDONLY)).get()); }
    bool opens(const std::string& name) {
        return static_cast<bool>(gate.open(DebugSearch::Where::OwnRoot, folder / name, -1));
    }

    TemporaryFolder folder;
    Fd status_file{memfd_create("status", MFD_CLOEXEC)};
    StallGuard guard{{}, status_file.get()};
    DebugFileGate gate{guard, {}};
};

TEST_F(OpenersGate, OnlyTheDebugFileOfAGivenProgramIsOpened) {
    build("ours", "-Wl,--build-id");
    build("theirs", "-Wl,--build-id");
    EXPECT_FALSE(opens("ours.debug"));
    ASSERT_TRUE(add("ours"));
    EXPECT_TRUE(opens("ours.debug"));
    for (const char* other : {"theirs", "theirs.debug", "theirs.o", "ours.c"}) EXPECT_FALSE(opens(other)) << other;
    EXPECT_FALSE(gate.open(DebugSearch::Where::Folder, folder.path(), -1));
}

TEST_F(OpenersGate, WithoutABuildIdTheChecksumMustMatch) {
    build("ours", "-Wl,--build-id=none");
    build("theirs", "-Wl,--build-id=none");
    ASSERT_TRUE(add("ours"));
    EXPECT_TRUE(opens("ours.debug"));
    std::filesystem::rename(folder / "theirs.debug", folder / "ours.debug");
    EXPECT_FALSE(opens("ours.debug"));
}

TEST_F(OpenersGate, ACoreIsNeverOpenedEvenWithTheRightBuildId) {
    build("ours", "-Wl,--build-id");
    ASSERT_TRUE(add("ours"));
    std::string bytes = read_text(folder / "ours.debug");
    overwrite(bytes, offsetof(Elf64_Ehdr, e_type), Elf64_Half{ET_CORE});
    write_text(folder / "ours.debug", bytes);
    EXPECT_FALSE(opens("ours.debug"));
    EXPECT_FALSE(add("ours.debug"));
}

TEST_F(OpenersGate, SplitUnitsAreOpenedOnlyForAProgramThatHasThem) {
    build("plain", "-Wl,--build-id");
    build("split", "-gsplit-dwarf");
    ASSERT_TRUE(add("plain") && add("plain.debug"));
    EXPECT_FALSE(opens("split.dwo"));
    ASSERT_TRUE(add("split.debug"));
    EXPECT_TRUE(opens("split.dwo"));
    EXPECT_FALSE(opens("plain.o"));
}

TEST_F(OpenersGate, AFileThatIsCutAnywhereIsReadSafely) {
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
