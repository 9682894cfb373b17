#include "trace/tracer/trace_policy.h"

#include <gtest/gtest.h>

namespace heaptap {
namespace {

constexpr Instant kNoon{std::chrono::hours(12)};
constexpr double kFast = TracePolicy::kGrowthWorthTracing;
constexpr ImageId kParent{1};
constexpr ImageId kChild{2};

TEST(TracePolicy, ASelectorTracesAtOnceUnlessTracingIsOnRequest) {
    for (const bool on_request : {false, true}) {
        TracePolicy policy({.on_request = on_request});
        policy.begin(kParent, true, std::nullopt);
        policy.begin(kChild, false, std::nullopt);
        EXPECT_EQ(policy.wants(kParent), !on_request);
        EXPECT_FALSE(policy.wants(kChild));
    }
}

TEST(TracePolicy, ARequestCoversLaterForks) {
    TracePolicy policy({.on_request = true});
    policy.begin(kParent, true, std::nullopt);
    policy.request(kParent);
    policy.begin(kChild, true, TracePolicy::Origin{kParent, true});
    EXPECT_TRUE(policy.wants(kChild));
}

TEST(TracePolicy, OnlyARequestBringsBackADeclinedImage) {
    TracePolicy policy({.auto_trace = true});
    policy.begin(kParent, true, std::nullopt);
    policy.decline(kParent);
    policy.observe(kParent, kNoon, true, kFast);
    EXPECT_FALSE(policy.wants(kParent));
    policy.request(kParent);
    EXPECT_TRUE(policy.wants(kParent));
}

TEST(TracePolicy, GrowthIsTracedUntilItHasLongBeenCalm) {
    TracePolicy policy({.on_request = true, .auto_trace = true});
    policy.begin(kParent, true, std::nullopt);
    policy.observe(kParent, kNoon, true, kFast - 1);
    EXPECT_FALSE(policy.wants(kParent));
    policy.observe(kParent, kNoon, true, kFast);
    policy.observe(kParent, kNoon + TracePolicy::kCalmBeforeAutomaticStop / 2, true, 0);
    EXPECT_TRUE(policy.wants(kParent));
    policy.observe(kParent, kNoon + TracePolicy::kCalmBeforeAutomaticStop, true, 0);
    EXPECT_FALSE(policy.wants(kParent));
}

TEST(TracePolicy, GrowingForksNeverPassTheCapAndTakeAPlaceThatFallsFree) {
    constexpr std::uint32_t kImages = 50;
    TracePolicy policy({.on_request = true, .auto_trace = true});
    std::size_t wanted = 0;
    for (std::uint32_t image = 1; image <= kImages; image++) {
        policy.begin(ImageId{image}, true,
                     image == 1 ? std::nullopt : std::optional(TracePolicy::Origin{kParent, true}));
        policy.observe(ImageId{image}, kNoon, true, kFast);
        wanted += policy.wants(ImageId{image}) ? 1 : 0;
    }
    EXPECT_EQ(wanted, TracePolicy::kMaxAutomaticTraces);
    policy.end(kChild);
    policy.observe(ImageId{kImages}, kNoon, true, kFast);
    EXPECT_TRUE(policy.wants(ImageId{kImages}));
}

}  // namespace
}  // namespace heaptap
