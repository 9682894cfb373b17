// What heaptap says of a kernel.
#include <gmock/gmock.h>
#include <sys/mount.h>

#include <regex>
#include <sstream>

#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using Cells = std::vector<std::string>;

/// The rows from the one that starts with `feature` to the end of the table.
std::vector<Cells> table_in(const std::string& text, const std::regex& between_cells) {
    std::vector<Cells> rows;
    std::istringstream lines(text);
    for (std::string line; std::getline(lines, line) && (rows.empty() || !line.empty());) {
        Cells cells(std::sregex_token_iterator(line.begin(), line.end(), between_cells, -1), {});
        std::erase(cells, "");
        if (cells.empty() || cells[0] == "---") continue;
        if (!rows.empty() || cells[0] == "feature" || cells[0] == "Feature") rows.push_back(cells);
    }
    return rows;
}

TEST(Features, DoctorFindsWhatItsTableAndTheManualSayOfThisGuest) {
    const Cells guests{"5.10", "6.1", "6.12", "newest", "arm64-5.10", "arm64-6.1", "arm64-6.12", "arm64-newest"};
    const auto column = std::ranges::find(guests, secure_getenv("HEAPTAP_GUEST")) - guests.begin();
    const Outcome doctor = run({heaptap_path(), "doctor"});
    ASSERT_EQ(doctor.status, 0) << doctor.err;

    const auto printed = table_in(doctor.out, std::regex(" {2,}"));
    const auto documented = table_in(read_text(source_path("docs/kernels.md")), std::regex(" ?\\| ?"));
    ASSERT_GT(printed.size(), 5U) << doctor.out;
    ASSERT_EQ(printed.size(), documented.size());
    for (std::size_t row = 1; row < printed.size(); row++) {
        Cells tested = printed[row];
        EXPECT_EQ(tested.at(1), tested.at(2 + column)) << tested[0];
        tested.erase(tested.begin() + 1);
        EXPECT_EQ(tested, documented[row]);
    }
}

// It cannot be undone, so a guest runs it last.
TEST(Lockdown, IsNamedWithWhatStillWorks) {
    ASSERT_EQ(mount("securityfs", "/sys/kernel/security", "securityfs", 0, nullptr), 0);
    write_text("/sys/kernel/security/lockdown", "integrity");
    EXPECT_THAT(run({heaptap_path(), "run", "--", "ls", "/"}).err, HasSubstr("calls to glibc"));

    write_text("/sys/kernel/security/lockdown", "confidentiality");
    const Outcome doctor = run({heaptap_path(), "doctor"});
    EXPECT_EQ(doctor.status, 1);
    EXPECT_THAT(doctor.err, AllOf(HasSubstr("locked down"), HasSubstr("`heaptap census` still works")));
    Child sleeper({"sh", "-c", "echo && read -r line"});
    sleeper.read_line();
    EXPECT_THAT(run({heaptap_path(), "census", sleeper.pid_text()}).out, HasSubstr("glibc"));
}

}  // namespace
}  // namespace heaptap::test
