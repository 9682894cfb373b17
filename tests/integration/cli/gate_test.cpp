// `diff` as a gate in CI, on snapshots of real runs.
#include <gmock/gmock.h>

#include "support/tracing/trace.h"

namespace heaptap::test {
namespace {

using testing::HasSubstr;

class Gate : public testing::Test {
  protected:
    /// Runs a shell that feeds `order` to a daemon_service, and then exits with `status`.
    void record(const std::string& command, const std::string& file, const std::string& order, int status = 0) const {
        const Outcome outcome =
            run({heaptap_path(), command, "--quiet", "-o", file, "--", "sh", "-c",
                 fmt::format("echo {} | \"$0\" >/dev/null; exit {}", order, status), program_path("daemon_service")},
                folder_.path());
        ASSERT_EQ(outcome.status, status) << outcome.err;
        EXPECT_EQ(outcome.out + outcome.err, "");
    }

    [[nodiscard]] Outcome diff(const Arguments& options) const {
        return run(joined({heaptap_path(), "diff", "old", "new"}, options), folder_.path());
    }

    static std::string query(const std::string& json, const std::string& filter) {
        Child jq({"jq", "-c", filter});
        jq.send(json);
        return jq.finish().out;
    }

  private:
    TemporaryFolder folder_;
};

TEST_F(Gate, APeakThatGoesFrom10To200MiBFails) {
    record("run", "old", "spike 1 10485760");
    record("run", "new", "spike 1 209715200");
    for (const char* metric : {"peak", "MaxRSS", "allocated"})
        EXPECT_EQ(diff({"--metric", metric, "--fail-over", "10%"}).status, 3) << metric;

    const Outcome by_default = diff({"--fail-over", "1M"});
    EXPECT_EQ(by_default.status, 0) << by_default.err;
    EXPECT_THAT(by_default.out, HasSubstr("The heap peak rose from 10.0 MiB to 200 MiB"));
    EXPECT_THAT(by_default.out, testing::Not(HasSubstr("overhead")));
    EXPECT_EQ(diff({"--metric", "peak", "--fail-over", "10%", "--comm", "sh"}).status, 0);

    const Outcome json =
        diff({"--metric", "peak", "--fail-over", "10%", "--comm", "daemon_service", "--format", "JSON"});
    EXPECT_EQ(json.status, 3);
    EXPECT_EQ(query(json.out, "[.old, .new, .change_ratio, .gate.result, .gate.allowed_change, .changes[].name]"),
              "[10485760,209715200,19,\"exceeded\",1048576,\"spike\"]\n");
}

TEST_F(Gate, SoDoesItsMaxRssAndAFailedRunIsRemarkedOn) {
    record("maxrss", "old", "spike 1 10485760");
    record("maxrss", "new", "spike 1 209715200", 4);
    const Outcome outcome = diff({"--metric", "maxrss", "--fail-over", "10%"});
    EXPECT_EQ(outcome.status, 3);
    EXPECT_THAT(outcome.out, testing::ContainsRegex("\\+1(89|90|91) MiB .* daemon_service\n"));
    EXPECT_THAT(outcome.out, testing::ContainsRegex("The new run failed.*exited with status 4"));
    EXPECT_EQ(diff({"--fail-over", "10%"}).status, 3) << "max RSS is all that there is to compare";
    EXPECT_EQ(diff({"--metric", "peak", "--fail-over", "10%"}).status, 1);
}

TEST_F(Gate, AllocationsAreCounted) {
    record("run", "old", "churn 10 8");
    record("run", "new", "churn 1010 8");
    EXPECT_EQ(diff({"--metric", "allocations", "--comm", "daemon_service", "--fail-over", "1k"}).status, 0);
    EXPECT_EQ(diff({"--metric", "allocations", "--comm", "daemon_service", "--fail-over", "999"}).status, 3);
}

}  // namespace
}  // namespace heaptap::test
