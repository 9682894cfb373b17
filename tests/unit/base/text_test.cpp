#include "base/text.h"

#include <gtest/gtest.h>

namespace heaptap {
namespace {

TEST(Text, OrdinaryNamesAreUnchanged) {
    for (const char* name : {"", "operator<<(int&)", "gr\u00f6\u00dfe", "\u540d\u524d", "\U0001F600"}) {
        EXPECT_EQ(printable(name), name);
        EXPECT_EQ(valid_utf8(name), name);
    }
}

TEST(Text, WhatSteersATerminalIsSpelledOut) {
    EXPECT_EQ(printable("a\x1b[2J\n\x7f"), R"(a\x1b[2J\x0a\x7f)");
    EXPECT_EQ(printable(std::string(1, '\0')), R"(\x00)");
    EXPECT_EQ(printable("\xc2\x9b"), R"(\u009b)");
    EXPECT_EQ(printable(std::string{'\xe2', '\x80', '\xae'}), R"(\u202e)");
    EXPECT_EQ(printable(std::string{'\xe2', '\x81', '\xa6'}), R"(\u2066)");
    EXPECT_EQ(printable("\x9b"), R"(\x9b)");
}

TEST(Text, EachInvalidByteIsReplaced) {
    // Stray, cut short, overlong, a surrogate, and beyond Unicode.
    for (const std::string bytes : {"\xff", "\x80", "\xe5\x90", "\xc0\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80"}) {
        std::string replaced;
        for (std::size_t count = 0; count < bytes.size(); count++) replaced += "\ufffd";
        EXPECT_EQ(valid_utf8(bytes), replaced);
        EXPECT_EQ(valid_utf8(bytes + "\n"), replaced + "\n");
    }
}

TEST(Text, CutsFallBetweenCharacters) {
    const std::string text = "a\u540db";
    EXPECT_EQ(character_start(text, 1), 1U);
    EXPECT_EQ(character_start(text, 3), 1U);
    EXPECT_EQ(character_start(text, 4), 4U);
    EXPECT_EQ(character_start(text, 9), 5U);
}

}  // namespace
}  // namespace heaptap
