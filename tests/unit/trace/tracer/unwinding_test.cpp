#include <gtest/gtest.h>

#include <map>

#include "binary/unwind/step.h"
#include "trace/frames/code_map.h"

struct stack_memory {  // NOLINT(readability-identifier-naming): the name that unwind_step.h asks for
    const std::map<std::uint64_t, std::uint64_t>& words;
};

static bool read_stack_word(stack_memory* memory, __u64 address, __u64* word) {
    if (!memory->words.contains(address)) return false;
    *word = memory->words.at(address);
    return true;
}

namespace heaptap {
namespace {

using Registers = std::array<std::uint64_t, 3>;  // pc, sp, bp

std::pair<stack_end, Registers> step(unwind_rule rule, Registers from,
                                     const std::map<std::uint64_t, std::uint64_t>& words) {
    stack_memory memory{words};
    unwind_cursor cursor{.pc = from[0], .sp = from[1], .bp = from[2]};
    const stack_end end = unwind_step(&cursor, rule, &memory);
    return {end, end == STACK_CONTINUES ? Registers{cursor.pc, cursor.sp, cursor.bp} : Registers{}};
}

std::pair<stack_end, Registers> arrives(Registers registers) { return {STACK_CONTINUES, registers}; }

TEST(UnwindStep, FollowsEachKindOfRule) {
    EXPECT_EQ(step(make_rule(RULE_SP, 32, RULE_BP_UNCHANGED), {1, 800, 7}, {{824, 55}}), arrives({55, 832, 7}));
    EXPECT_EQ(step(make_rule(RULE_BP, 16, -16), {1, 800, 880}, {{880, 9}, {888, 55}}), arrives({55, 896, 9}));
    EXPECT_EQ(step(make_rule(RULE_REALIGNED, -8, 0), {1, 800, 880}, {{872, 1000}, {880, 9}, {992, 55}}),
              arrives({55, 1000, 9}));
    EXPECT_EQ(step(make_rule(RULE_PLT, 88, RULE_BP_UNCHANGED), {0x106, 800, 7}, {{800, 55}}), arrives({55, 808, 7}));
    EXPECT_EQ(step(make_rule(RULE_PLT, 88, RULE_BP_UNCHANGED), {0x10b, 800, 7}, {{808, 55}}), arrives({55, 816, 7}));
    EXPECT_EQ(step(make_rule(RULE_CALLEE_SAVED, 32, -56), {1, 800, 7}, {{744, 968}, {992, 55}}),
              arrives({55, 1000, 7}));
    EXPECT_EQ(step(make_rule(RULE_SIGNAL, 0, 0), {1, 800, 7}, {{920, 9}, {960, 64}, {968, 55}}), arrives({55, 64, 9}));
    EXPECT_EQ(step(RULE_NONE, {1, 800, 880}, {{880, 9}, {888, 55}}), arrives({55, 896, 9}));
}

TEST(UnwindStep, SaysWhyItCannotGoOn) {
    EXPECT_EQ(step(make_rule(RULE_ROOT, 0, 0), {1, 800, 7}, {}).first, STACK_ROOT);
    EXPECT_EQ(step(make_rule(RULE_UNSUPPORTED, 0, 0), {1, 800, 7}, {}).first, STACK_UNSUPPORTED_RULE);
    EXPECT_EQ(step(make_rule(RULE_SP, 8, RULE_BP_UNCHANGED), {1, 800, 7}, {}).first, STACK_UNREADABLE);
    EXPECT_EQ(step(make_rule(RULE_BP, 16, -16), {1, 800, 80}, {}).first, STACK_CORRUPT);
    EXPECT_EQ(step(RULE_NONE, {1, 800, 0}, {}).first, STACK_NO_UNWIND_DATA);
}

TEST(CodeMap, ANewRegionCutsIntoTheOldOnes) {
    CodeMap map;
    map.add({.start = 100, .end = 500, .file_offset = 1000});
    map.add({.start = 200, .end = 300, .file_offset = 7});
    EXPECT_EQ(map.find(99), nullptr);
    EXPECT_EQ(map.find(199)->end, 200U);
    EXPECT_EQ(map.find(200)->file_offset, 7U);
    EXPECT_EQ(map.find(300)->file_offset, 1200U);
    EXPECT_EQ(map.find(500), nullptr);
}

}  // namespace
}  // namespace heaptap
