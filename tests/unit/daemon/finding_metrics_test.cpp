#include "daemon/metrics/finding_metrics.h"

#include <gmock/gmock.h>

#include "support/daemon/scrape.h"

namespace heaptap::test {
namespace {

constexpr const char* kBytesOfFinding = "heaptap_finding_bytes";

struct FindingSeries : testing::Test {
    [[nodiscard]] Process explained(std::vector<Finding> findings) const {
        return {.comm = "shop", .examined = running.time, .findings = std::move(findings)};
    }
    [[nodiscard]] Scrape scrape() const {
        Exposition out;
        metrics.expose(running, out);
        return Scrape(std::move(out).text());
    }

    FindingMetrics metrics{MetricLimits{}};
    Snapshot running;
};

TEST_F(FindingSeries, TheGrowingOnesKeepTheirNamesAndTheRestAddUpUnderOther) {
    std::vector<Finding> findings{{.bytes = 1, .growth_bytes_per_second = 5, .type = "Leak"}};
    for (int index = 0; index < 30; index++) findings.push_back({.bytes = 100, .type = std::to_string(index)});
    running.processes = {explained(findings)};
    EXPECT_EQ(scrape().find(kBytesOfFinding).size(), 11);
    EXPECT_EQ(scrape().sum(kBytesOfFinding), 3001);
    EXPECT_EQ(scrape().one("heaptap_finding_growth_bytes_per_second", {{"type", "Leak"}}), 5);
}

TEST_F(FindingSeries, AGroupsSharedMemoryCountsOnce) {
    running.processes.assign(3, explained({{.bytes = 10}, {.kind = MemoryKind::Shared, .bytes = 7, .place = "zone"}}));
    EXPECT_EQ(scrape().one(kBytesOfFinding, {{"kind", "held"}}), 30);
    EXPECT_EQ(scrape().one(kBytesOfFinding, {{"kind", "shared"}, {"holder", "zone"}}), 7);
}

TEST_F(FindingSeries, HasACeilingOnlyIfAllOfItThatGrowsDoes) {
    const Finding pool{.kind = MemoryKind::Mapping, .bytes = 10, .growth_bytes_per_second = 1, .ceiling_bytes = 50};
    running.processes = {explained({pool}), explained({{.kind = MemoryKind::Mapping, .bytes = 7}})};
    EXPECT_EQ(scrape().one("heaptap_finding_ceiling_bytes"), 57);
    running.processes[1].findings[0].growth_bytes_per_second = 1;
    EXPECT_THAT(scrape().find("heaptap_finding_ceiling_bytes"), testing::IsEmpty());
}

TEST_F(FindingSeries, AnOomVictimsStayUntilTheyExpireOrItsSuccessorHasThem) {
    Snapshot ended{.processes = {explained({{.bytes = 900}}), explained({{.bytes = 5, .type = "OfAPlainExit"}})}};
    ended.processes[0].oom_killed = true;
    metrics.record_ended(ended);
    EXPECT_EQ(scrape().one(kBytesOfFinding), 900);
    running.processes = {explained({{.bytes = 3}})};
    EXPECT_EQ(scrape().one(kBytesOfFinding), 3);
    running.time += std::chrono::minutes(16);
    EXPECT_THAT(scrape().find(kBytesOfFinding), testing::IsEmpty());
}

}  // namespace
}  // namespace heaptap::test
