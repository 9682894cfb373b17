#pragma once

#include <fmt/core.h>

#include "browser.h"
#include "report_test.h"

namespace heaptap::test {

/// Starting the browser takes most of a test's time, so each test looks at several pages.
class ChromiumTest : public ReportTest {
  protected:
    void open(const Snapshot& snapshot) {
        save("page.json", snapshot);
        const std::string name = fmt::format("page{}.html", ++opened_);
        report({"page.json", "--format", "html", "-o", name});
        page.visit("file://" + folder / name);
    }

    void TearDown() override { EXPECT_THAT(page.disturbances(), testing::IsEmpty()); }

    /// The middle of a row of the flame graph. The largest frame of a row is at its left.
    static int row(int number) { return 22 * number + 11; }

    void choose_view(int position) { page.click(fmt::format("#views :nth-child({})", position)); }
    std::string view() { return page.text("#views [aria-pressed=true]"); }
    bool shows(const std::string& id) { return page.evaluate(fmt::format("byId('{}').checkVisibility()", id)); }

    Browser page;

  private:
    int opened_ = 0;
};

}  // namespace heaptap::test
