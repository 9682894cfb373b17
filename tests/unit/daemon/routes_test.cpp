#include "daemon/routes.h"

#include <gmock/gmock.h>

namespace heaptap::test {
namespace {

using namespace std::chrono_literals;

TEST(Health, FailsOnceEventsHaveGoneUnreadForThirtySeconds) {
    EXPECT_EQ(health_after(29s).status, HttpStatus::Ok);
    EXPECT_EQ(health_after(45s).status, HttpStatus::Unavailable);
    EXPECT_THAT(health_after(45s).body, testing::HasSubstr("45.0 s; restart the daemon"));
}

}  // namespace
}  // namespace heaptap::test
