#include "daemon/routes.h"

#include <gmock/gmock.h>

namespace heaptap::test {
namespace {

using namespace std::chrono_literals;

TEST(Health, FailsOnceEventsHaveGoneUnreadForThirtySeconds) {
    EXPECT_EQ(health(std::nullopt, 29s).status, HttpStatus::Ok);
    EXPECT_EQ(health(std::nullopt, 45s).status, HttpStatus::Unavailable);
    EXPECT_THAT(health(std::nullopt, 45s).body, testing::HasSubstr("45.0 s; restart the daemon"));
}

TEST(Health, FailsWithTheReasonWhileTheTracerCannotTrace) {
    const HttpResponse answer = health("no keeper", 0s);
    EXPECT_EQ(answer.status, HttpStatus::Unavailable);
    EXPECT_EQ(answer.body, "cannot trace: no keeper\n");
}

}  // namespace
}  // namespace heaptap::test
