#include "daemon/config_file.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include "base/gzip.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

std::string read_back(std::string_view data) {
    std::string text;
    for (const Setting& setting : parse_config(data, "f")) {
        text += fmt::format("{} {}", setting.place, setting.key);
        text += setting.values ? fmt::format("=<{}> ", fmt::join(*setting.values, "|")) : " ";
    }
    return text;
}

auto refused_with(const char* text) { return testing::ThrowsMessage<UsageError>(HasSubstr(text)); }

TEST(ConfigFile, ReadsTheSameHoweverItWasSaved) {
    const std::string plain = "comm = a b\n\nauto\n";
    for (const std::string& data :
         {plain, gzip(plain), "\xef\xbb\xbf" + plain, std::string("comm = a b\r\n\r\nauto\r\n"),
          std::string("comm = a b\r\rauto"), std::string("\tComm=\"a b\" # why\n[daemon]\n--auto ; why\n"),
          std::string("comm\u00a0=\u00a0a b \t\n# comm = c\nauto \n"), std::string("comm = ['a b',]\n;\nauto")}) {
        EXPECT_EQ(read_back(data), "f:1 comm=<a b> f:3 auto ") << data;
    }
}

TEST(ConfigFile, ReadsListsAndOddValues) {
    EXPECT_EQ(read_back("comm = [a, \"b, c\" , 'd]']"), "f:1 comm=<a|b, c|d]> ");
    EXPECT_EQ(read_back("comm = []"), "f:1 comm=<> ");
    EXPECT_EQ(read_back("comm = c#,d"), "f:1 comm=<c#,d|c#|d> ");
    EXPECT_EQ(read_back("comm = a b, c, # why"), "f:1 comm=<a b, c,|a b|c> ");
    EXPECT_EQ(read_back("comm = 'a, b'"), "f:1 comm=<a, b> ");
    EXPECT_EQ(read_back("skip-frames = a{1,2}"), "f:1 skip-frames=<a{1,2}> ");
    EXPECT_EQ(read_back("listen = [::1]:80"), "f:1 listen=<[::1]:80> ");
    EXPECT_EQ(read_back("sample_bytes=1k"), "f:1 sample-bytes=<1k> ");
}

TEST(ConfigFile, ABadLineIsNamedWithItsKey) {
    for (const char* line : {"comm =", "comm = # why", "comm = \"a", "comm = \"a\" b", "comm = [a", "comm = ['a' 'b']",
                             "comm = [a,,b]", "comm a", "comm = \u201ca\u201d"}) {
        EXPECT_THAT([&] { read_back(std::string("auto\r\n") + line); }, refused_with("f:2: 'comm': ")) << line;
    }
    EXPECT_THAT([] { read_back("[server]"); }, refused_with("f:1: '[server]'"));
}

TEST(ConfigFile, RefusesWhatIsNoSmallText) {
    const std::string large(kMaxConfigBytes + 1, '\n');
    EXPECT_THAT([&] { read_back(large); }, refused_with("64.0 KiB"));
    EXPECT_THAT([&] { read_back(gzip(large)); }, refused_with("64.0 KiB"));
    EXPECT_THAT([] { read_back("\xff\xfe"); }, refused_with("UTF-16"));
    EXPECT_THAT([] { load_config("/dev/zero"); }, refused_with("64.0 KiB"));
    const TemporaryFolder folder;
    EXPECT_THAT([&] { load_config(folder.path()); }, refused_with("Is a directory"));
    EXPECT_THAT([&] { load_config(folder / "none"); }, refused_with("No such file"));
}

}  // namespace
}  // namespace heaptap::test
