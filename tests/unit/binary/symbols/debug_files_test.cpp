#include "binary/elf/debug_files.h"

#include <gmock/gmock.h>
#include <sys/stat.h>

#include "support/binary/debug_search.h"
#include "support/binary/files.h"

namespace heaptap::test {
namespace {

namespace fs = std::filesystem;

/// A stripped `shop`, with its debug data in `aside`, where no search looks.
class DebugFiles : public testing::Test {
  protected:
    DebugFiles() { split(program_path("binary_shop")); }

    void split(const std::string& program) const {
        output_of({"objcopy", "--only-keep-debug", program, "shop.debug"}, folder.path());
        output_of({"objcopy", "--strip-all", "--add-gnu-debuglink=shop.debug", program, "shop"}, folder.path());
        fs::rename(folder / "shop.debug", folder / "aside");
    }

    /// Makes the folders of `relative`.
    [[nodiscard]] std::string place(const std::string& relative) const {
        fs::create_directories(fs::path(folder / relative).parent_path());
        return folder / relative;
    }

    [[nodiscard]] std::string by_id(const std::string& base) const {
        return place(base + "/.build-id/" + build_id.substr(0, 2) + "/" + build_id.substr(2) + ".debug");
    }

    [[nodiscard]] SourceFrame innermost(const DebugSearch& search = search_in()) const {
        return symbolizer_of(open_elf(folder / "shop"), search).locate(call.address).frames.front();
    }

    [[nodiscard]] bool is_named(const DebugSearch& search = search_in()) const {
        return innermost(search).line == call.line;
    }
    [[nodiscard]] DebugSearch in_root() const { return search_in(folder / "root"); }

    const TemporaryFolder folder;
    const Call call = calls_of(program_path("binary_shop")).at("inlined");
    const std::string build_id = *open_elf(program_path("binary_shop"))->build_id();
};

TEST_F(DebugFiles, AreFoundByDebuglink) {
    EXPECT_FALSE(is_named());
    for (const char* path : {"shop.debug", ".debug/shop.debug"}) {
        fs::copy_file(folder / "aside", place(path));
        EXPECT_TRUE(is_named()) << path;
        fs::remove(folder / path);
    }
    fs::copy_file(folder / "aside", place("root/usr/lib/debug" + folder / "shop.debug"));
    EXPECT_TRUE(is_named(in_root()));
}

TEST_F(DebugFiles, AreFoundByBuildIdInTheRootOrInFurtherFolders) {
    fs::copy_file(folder / "aside", by_id("root/usr/lib/debug"));
    EXPECT_FALSE(is_named());
    EXPECT_TRUE(is_named(in_root()));
    EXPECT_TRUE(is_named(search_in({}, {folder / "absent", folder / "root/usr/lib/debug"})));
    EXPECT_TRUE(is_named(search_in({}, {folder.path()})));
}

TEST_F(DebugFiles, OutliveTheRoot) {
    fs::copy_file(folder / "aside", by_id("root/usr/lib/debug"));
    Symbolizer symbolizer = symbolizer_of(open_elf(folder / "shop"), in_root());
    fs::remove_all(folder / "root");
    EXPECT_EQ(symbolizer.locate(call.address).frames[0].line, call.line);
}

TEST_F(DebugFiles, OfAnotherBuildAreRefused) {
    fs::copy_file(program_path("binary_static_glibc"), folder / "shop.debug");
    fs::copy_file(program_path("binary_static_glibc"), by_id("root/usr/lib/debug"));
    EXPECT_EQ(find_debug_files(open_elf(folder / "shop"), in_root()).debug_file, nullptr);
}

TEST_F(DebugFiles, NeedTheRightChecksumWithoutABuildId) {
    output_of({"objcopy", "--remove-section=.note.gnu.build-id", program_path("binary_shop"), folder / "plain"});
    split(folder / "plain");
    ASSERT_EQ(open_elf(folder / "shop")->build_id(), std::nullopt);
    write_text(folder / "shop.debug", read_text(folder / "aside"));
    EXPECT_TRUE(is_named());
    write_text(folder / "shop.debug", read_text(folder / "aside") + "x");
    EXPECT_FALSE(is_named());
}

TEST_F(DebugFiles, SymlinksStayInsideTheRoot) {
    fs::create_symlink(folder / "aside", by_id("root/usr/lib/debug"));
    EXPECT_FALSE(is_named(in_root()));
    fs::copy_file(folder / "aside", place("root" + folder / "aside"));
    EXPECT_TRUE(is_named(in_root()));
}

TEST_F(DebugFiles, AFifoOrADeviceCostsOnlyNames) {
    ASSERT_EQ(mkfifo((folder / "shop.debug").c_str(), 0600), 0);
    ASSERT_EQ(mkfifo(by_id("root/usr/lib/debug").c_str(), 0600), 0);
    fs::create_symlink("/dev/zero", place(".debug/shop.debug"));
    EXPECT_FALSE(is_named(in_root()));
}

TEST_F(DebugFiles, FollowDwzIntoItsSharedFile) {
    for (const char* name : {"shop.debug", "twin"}) fs::copy_file(folder / "aside", folder / name);
    output_of({"dwz", "-m", "common", "shop.debug", "twin"}, folder.path());
    EXPECT_EQ(innermost().function, "shop::shelf(int)");
    fs::rename(folder / "common", place("elsewhere/common"));
    EXPECT_EQ(innermost().function, std::nullopt);
    EXPECT_EQ(innermost(search_in({}, {folder / "elsewhere"})).function, "shop::shelf(int)");
}

TEST_F(DebugFiles, FollowDwzIntoASharedFileOfStringsAlone) {
    const std::string function = "static inline __attribute__((always_inline)) int shared_name(void) { return v; }\n";
    write_text(folder / "a.c", "volatile int v;\n" + function + "int f(void) { return shared_name(); }");
    write_text(folder / "b.c", "char shared_name;");
    for (const std::string name : {"a", "b"}) {
        output_of({"gcc", "-g", "-O2", "-shared", "-fPIC", name + ".c", "-o", name}, folder.path());
    }
    output_of({"dwz", "-m", "strings", "a", "b"}, folder.path());
    ASSERT_EQ(open_elf(folder / "strings")->debug_section("info"), nullptr);
    const File file = open_elf(folder / "a");
    EXPECT_EQ(symbolizer_of(file).locate(symbol_named(*file, "f").st_value).frames.front().function, "shared_name");
}

TEST_F(DebugFiles, ABuildIdAloneLeadsToTheFullestFile) {
    const File found = find_by_build_id(build_id, search_in({}, {folder.path()}));
    ASSERT_NE(found, nullptr);
    EXPECT_EQ(found->path(), folder / "aside");
    const SourceLocation location = symbolizer_of(found).locate(call.address);
    EXPECT_EQ(location.frames.front().line, call.line);
    EXPECT_EQ(location.frames.back().function, "shop::objects()");
    for (const char* other : {"", "a", "00ff", "../../aside"})
        EXPECT_EQ(find_by_build_id(other, search_in({}, {folder.path()})), nullptr);
}

}  // namespace
}  // namespace heaptap::test
