// The decoder of arm64's instructions, and the probes that are planned with it.
#include <fcntl.h>
#include <gmock/gmock.h>

#include "system/arch/instruction.h"
#include "trace/probes/probe_plan.h"

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr std::uint64_t kAddress = 0x10000;

Instruction decoded(std::uint32_t word) {
    const auto bytes = std::bit_cast<std::array<std::uint8_t, 4>>(word);
    return decode_instruction(bytes, kAddress).value();
}

RegisterSet registers(std::initializer_list<int> numbers) {
    RegisterSet set = 0;
    for (const int number : numbers) set |= bit_of(static_cast<Register>(number));
    return set;
}

TEST(A64, KnowsWhatTheKernelSimulatesAndWhatItRefuses) {
    for (const std::uint32_t word : {0xd65f03c0U /* ret */, 0xb4000040U /* cbz */, 0x37000040U /* tbnz */,
                                     0x54000041U /* b.ne */, 0x14000002U /* b */, 0x90000001U /* adrp */})
        EXPECT_TRUE(decoded(word).emulated) << std::hex << word;
    for (const std::uint32_t word : {0xa9bb7bfdU /* stp */, 0xd503233fU /* paciasp */, 0xd503245fU /* bti c */})
        EXPECT_FALSE(decoded(word).emulated || decoded(word).refused) << std::hex << word;
    for (const std::uint32_t word : {0xd65f0bffU /* retaa */, 0xc85f7c20U /* ldxr */})
        EXPECT_TRUE(decoded(word).refused) << std::hex << word;
}

TEST(A64, FollowsBranchesTheStackAndRegisters) {
    EXPECT_EQ(decoded(0x97ffffff).flow, Flow::Call);  // bl .-4
    EXPECT_EQ(decoded(0x97ffffff).target, kAddress - 4);
    EXPECT_EQ(decoded(0xa9bb7bfd).stack_growth, 80);                               // stp x29, x30, [sp, #-80]!
    EXPECT_EQ(decoded(0xd10303ff).stack_growth, 192);                              // sub sp, sp, #192
    EXPECT_EQ(decoded(0xa8c153f3).written, registers({19, 20, 31}));               // ldp x19, x20, [sp], #16
    EXPECT_EQ(decoded(0xf100005f).written, registers({}));                         // cmp x2, #0
    EXPECT_EQ(decoded(0x9b017c13).product.value().to, static_cast<Register>(19));  // mul x19, x0, x1
}

// Stepping an instruction flushes the instruction cache, and a return probe can meet a signed address.
TEST(Probes, OnTheCommonEntriesOfEachAllocatorAreAllSimulated) {
    for (const std::string name :
         {"libc.so.6", "libjemalloc.so.2", "libtcmalloc_minimal.so.4", "../aarch64-linux-musl/libc.so"}) {
        const std::string path = "/usr/lib/aarch64-linux-gnu/" + name;
        const ProbeSet set =
            plan_probes(ElfFile(Fd(open(path.c_str(), O_RDONLY | O_CLOEXEC)), path)).plans.at(0).with_return_probes;
        EXPECT_THAT(set.left_out, testing::IsEmpty()) << name;
        for (const char* entry : {"malloc", "calloc", "realloc", "free"})
            EXPECT_THAT(set.probes, testing::Contains(testing::Field(&Probe::symbol, entry))) << name;
        for (const Probe& probe : set.probes)
            EXPECT_TRUE(probe.emulated && !probe.return_probe) << name << ' ' << probe.symbol;
    }
}

}  // namespace
}  // namespace heaptap
