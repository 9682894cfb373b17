#include "callers/string_table.h"

#include <gtest/gtest.h>

namespace heaptap {
namespace {

TEST(StringTable, NumbersStayAsTheTableGrows) {
    StringTable table;
    EXPECT_EQ(table.add(""), 0U);
    for (int round = 0; round < 2; round++) {
        for (std::uint32_t number = 1; number < 5000; number++) {
            ASSERT_EQ(table.add(std::to_string(number)), number);
            ASSERT_EQ(table[number], std::to_string(number));
        }
    }
    EXPECT_EQ(table.size(), 5000U);
}

}  // namespace
}  // namespace heaptap
