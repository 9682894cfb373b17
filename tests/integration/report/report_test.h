#pragma once

#include <gmock/gmock.h>

#include <string>

#include "samples/snapshots.h"
#include "snapshot/snapshot_json.h"
#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {

using testing::ContainsRegex;
using testing::HasSubstr;
using testing::Not;

/// Runs heaptap in a folder of saved snapshots.
class ReportTest : public testing::Test {
  protected:
    void SetUp() override { save("shop.json", shop_snapshot()); }

    void save(const std::string& name, const Snapshot& snapshot) const { write_text(folder / name, to_json(snapshot)); }

    [[nodiscard]] Outcome heaptap(Arguments arguments) const {
        arguments.insert(arguments.begin(), heaptap_path());
        return run(arguments, folder.path());
    }

    /// The standard output of a report that must succeed.
    std::string report(Arguments arguments) const {
        arguments.insert(arguments.begin(), "report");
        const Outcome outcome = heaptap(arguments);
        EXPECT_EQ(outcome.status, 0) << outcome.err;
        return outcome.out;
    }

    TemporaryFolder folder;
};

}  // namespace heaptap::test
