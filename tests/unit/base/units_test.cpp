#include "base/units.h"

#include <gtest/gtest.h>

#include "base/error.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;

TEST(Units, SizesReadInPowersOf1024AndAnyCase) {
    EXPECT_EQ(parse_size("4096"), 4096U);
    EXPECT_EQ(parse_size("512k"), 524288U);
    EXPECT_EQ(parse_size("512KiB"), 524288U);
    EXPECT_EQ(parse_size("512 KB"), 524288U);
    EXPECT_EQ(parse_size("1.5M"), 1572864U);
}

TEST(Units, BadSizesAreRefused) {
    for (const char* text : {"", "k", "-1", "1x", "1ib", "nan", "inf", "1,5M", "99999999999T"}) {
        EXPECT_THROW(parse_size(text), UsageError) << text;
    }
}

TEST(Units, Durations) {
    EXPECT_EQ(parse_duration("30"), 30s);
    EXPECT_EQ(parse_duration("500ms"), 500ms);
    EXPECT_EQ(parse_duration("5m"), 5min);
    EXPECT_EQ(parse_duration("1H"), 1h);
    EXPECT_EQ(parse_duration("1m30s"), 90s);
    EXPECT_EQ(parse_duration(" 1 Hour 05 min "), 65min);
    EXPECT_EQ(parse_duration(format_duration(303s)), 303s);
    for (const char* text : {"", "-3s", "5 weeks", "9999999h", "1m30", "1 30", "1m-3s", "1,5s"})
        EXPECT_THROW(parse_duration(text), UsageError) << text;
}

TEST(Units, CountsAndPercentages) {
    EXPECT_EQ(parse_count("0500"), 500U);
    EXPECT_EQ(parse_count("1.5K"), 1500U);
    for (const char* text : {"", "1MiB", "1,000", "-1"}) EXPECT_THROW(parse_count(text), UsageError) << text;
    EXPECT_EQ(parse_percent("2.5 %"), 2.5);
    EXPECT_EQ(parse_percent("2"), 2);
    for (const char* text : {"%", "2,5%", "-1%", "2%%"}) EXPECT_EQ(parse_percent(text), std::nullopt) << text;
}

TEST(Units, FormatsKeepThreeDigits) {
    EXPECT_EQ(format_bytes(999), "999 B");
    EXPECT_EQ(format_bytes(1536), "1.50 KiB");
    EXPECT_EQ(format_bytes(-24.5 * 1048576), "-24.5 MiB");
    EXPECT_EQ(format_count(1234567), "1,234,567");
    EXPECT_EQ(format_count(123), "123");
    EXPECT_EQ(format_duration(303s), "5m 03s");
}

}  // namespace
}  // namespace heaptap
