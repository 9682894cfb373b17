#include "binary/symbols/address_names.h"

#include <fcntl.h>
#include <gmock/gmock.h>

#include "support/binary/files.h"

namespace heaptap::test {
namespace {

using testing::ElementsAre;

constexpr std::nullopt_t kNone = std::nullopt;

class AddressNamesTest : public testing::Test {
  protected:
    [[nodiscard]] AddressNames jit(const std::vector<std::uint64_t>& addresses) const {
        return name_from_perf_map(Fd(open(map.c_str(), O_RDONLY | O_CLOEXEC)).get(), addresses);
    }

    [[nodiscard]] AddressNames kernel(std::string_view text, const std::vector<std::uint64_t>& addresses) const {
        write_text(root / "kallsyms", text);
        return name_from_kallsyms(Fd(open((root / "kallsyms").c_str(), O_RDONLY | O_CLOEXEC)).get(), addresses);
    }

    const TemporaryFolder root;
    const std::string map = root / "perf-7.map";
};

TEST_F(AddressNamesTest, TheLatestEntryOfAPerfMapWins) {
    write_text(map, "1000 100 JS:~old app.js:1\n0x1080 0x10 new one\r\n");
    EXPECT_THAT(jit({0x1085, 0xfff, 0x1000, 0x1090, 0x1100, 0x1085}),
                ElementsAre("new one", kNone, "JS:~old app.js:1", "JS:~old app.js:1", kNone, "new one"));
}

TEST_F(AddressNamesTest, DamagedLinesOfAPerfMapAreSkipped) {
    write_text(map,
               "junk\n\n1000 10\n1000 zz f\n1000 10 " + std::string(200'000, 'x') + "\n2000 10 good\n2000 10 unfini");
    EXPECT_THAT(jit({0x1000, 0x2000}), ElementsAre(kNone, "good"));
}

TEST_F(AddressNamesTest, AnOversizedPerfMapGivesNoNames) {
    write_text(map, "1000 10 maybe replaced later\n");
    std::filesystem::resize_file(map, std::uint64_t{1} << 40);
    EXPECT_THAT(jit({0x1000}), ElementsAre(kNone));
}

TEST_F(AddressNamesTest, KernelAddressesTakeThePrecedingFunction) {
    const char* symbols = "9000 t in_module\t[ext4]\n1000 T first\n1000 t alias\n2000 W second\n3000 D data\n";
    EXPECT_THAT(kernel(symbols, {0x2001, 0xfff, 0x1000, 0x1fff, 0x3008, 0x9010, 0x900000}),
                ElementsAre("second", kNone, "first", "first", kNone, "in_module", kNone));
}

TEST_F(AddressNamesTest, HiddenKernelAddressesGiveNoNames) {
    EXPECT_THAT(kernel("0000000000000000 T first\n0000000000000000 T second\n", {0, 0xffffffff81000000}),
                ElementsAre(kNone, kNone));
}

}  // namespace
}  // namespace heaptap::test
