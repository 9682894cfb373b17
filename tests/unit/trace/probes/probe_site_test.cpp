// Placement, on allocators written in assembly. The label `site` marks where a probe belongs.
#include <gmock/gmock.h>

#include "plans.h"

namespace heaptap::test {
namespace {

using testing::ElementsAre;

constexpr const char* kMalloc = "function malloc; push %rbx; pop %rbx; ret; end malloc;";
constexpr const char* kFree = "function free; push %rbx; pop %rbx; ret; end free;";

File with_malloc(const std::string& body, const std::string& rest = "") {
    return assemble("function malloc;" + body + "; end malloc;" + kFree + rest);
}

File with_both(const std::string& rest, const Arguments& options = {}) {
    return assemble(std::string(kMalloc) + kFree + rest, options);
}

void expect_at_entry(const std::string& body, const std::string& rest = "") {
    const File file = with_malloc(body, rest);
    const Probe probe = entry_of(only_plan(*file), "malloc");
    EXPECT_EQ(probe.file_offset, offset_of(*file, "malloc")) << body;
    EXPECT_FALSE(probe.emulated) << body;
    EXPECT_TRUE(probe.return_probe) << body;
    EXPECT_EQ(probe.size, Register::Rdi) << body;
    EXPECT_EQ(probe.stack_growth, 0) << body;
}

Probe expect_at_site(const ElfFile& file, std::string_view symbol, ReturnProbes return_probes = ReturnProbes::Allowed) {
    Probe probe = entry_of(only_plan(file, return_probes), symbol);
    EXPECT_EQ(probe.file_offset, offset_of(file, "site"));
    EXPECT_TRUE(probe.emulated);
    return probe;
}

TEST(ProbeSite, IsTheFirstEmulatedInstruction) {
    for (const std::string emulated : {"push %rbx", "push %r15", "je 1f", "{disp32} je 1f", "jmp 1f", "nop"}) {
        SCOPED_TRACE(emulated);
        const File file = with_malloc("endbr64; xchg %ax, %ax; nopl (%rax); test %rdi, %rdi; site: " + emulated +
                                      "; push %rbp; 1: ret");
        EXPECT_TRUE(expect_at_site(*file, "malloc").return_probe);
    }
}

TEST(ProbeSite, ReturnProbeIsNeverPlacedAfterTheStackPointerHasMoved) {
    for (const std::string move : {"sub $24, %rsp", "add $-128, %rsp", "lea -8(%rsp), %rsp", "and $-32, %rsp",
                                   "sub %rax, %rsp", "push $1", "pushq (%rdi)", "pushw %ax", "pushf", "pop %rax",
                                   "enter $0, $0", "xchg %rax, %rsp", "mov %rax, %rsp", "sub $8, %esp"}) {
        expect_at_entry(move + "; test %rdi, %rdi; push %rbx; ret");
    }
}

TEST(ProbeSite, MayFollowStackGrowthWithoutAReturnProbe) {
    const File file = with_malloc("sub $24, %rsp; site: push %rbx; add $32, %rsp; ret");
    const Probe probe = expect_at_site(*file, "malloc", ReturnProbes::Forbidden);
    EXPECT_EQ(probe.stack_growth, 24);
    EXPECT_FALSE(probe.return_probe);
    for (const std::string size : {"2048", "12"}) {
        const File odd = with_malloc("sub $" + size + ", %rsp; push %rbx; ret");
        EXPECT_FALSE(entry_of(only_plan(*odd, ReturnProbes::Forbidden), "malloc").emulated);
    }
}

TEST(ProbeSite, FollowsArgumentsThroughMoves) {
    const File file = with_both(R"(function calloc
        mov %rdi, %rax; mov %rsi, %r9; mov %rax, %rsi; xor %edi, %edi; xor %eax, %eax; site: push %rbx; ret
        end calloc)");
    const Probe probe = expect_at_site(*file, "calloc");
    EXPECT_EQ(probe.count, Register::Rsi);
    EXPECT_EQ(probe.size, Register::R9);
}

TEST(ProbeSite, StaysAtTheEntryOnceAnArgumentIsLost) {
    for (const std::string loss : {"add $7, %rdi", "mov %edi, %eax; xor %edi, %edi", "mov $1, %dil", "cmove %rax, %rdi",
                                   "stosb", "mov %rdi, %rax; xor %edi, %edi; mul %rsi", "mov %rdi, %rbp"}) {
        expect_at_entry(loss + "; push %rbx; ret");
    }
}

TEST(ProbeSite, NeverPassesACallOrAPrefixedJump) {
    for (const std::string barrier : {"call free", "syscall", "bnd jmp 1f; 1:", "jrcxz 1f; 1:", "ret"}) {
        expect_at_entry("mov %rdi, %rbx; " + barrier + "; push %rbx; ret");
    }
}

TEST(ProbeSite, IsNeverWhereOtherCodeLands) {
    expect_at_entry("xor %eax, %eax; 1: test %rdi, %rdi; je 2f; jmp 1b; 2: ret");
    expect_at_entry("xor %eax, %eax; 1: je 2f; jmp 1b; 2: ret");
    expect_at_entry("xor %eax, %eax; again: je cold; ret", "cold: dec %rdi; jmp again");
    expect_at_entry("xor %eax, %eax; shared: push %rbx; ret", "function valloc; jmp shared; end valloc");
    expect_at_entry("xor %eax, %eax; test %rdi, %rdi; je 1f; jmp *%rcx; 1: ret");
}

TEST(ProbeSite, SkipsAnEntryThatOnlyForwards) {
    for (const char* jump : {"jmp malloc@PLT", "jmp *malloc@GOTPCREL(%rip)", "jmp step; step: jmp malloc@PLT"}) {
        for (const char* plt : {"-Wl,-z,lazy", "-Wl,-z,ibtplt"}) {
            const File file =
                with_both(fmt::format("function memalign; mov %rsi, %rdi; {}; end memalign", jump), {plt});
            EXPECT_EQ(find_entry(only_plan(*file), "memalign"), nullptr) << jump << plt;
        }
    }
}

TEST(ProbeSite, KeepsAnEntryThatChangesTheRequest) {
    for (const std::string body : {"jmp malloc@PLT", "lea 15(%rsi), %rdi; jmp malloc@PLT", "jmp elsewhere@PLT"}) {
        EXPECT_NE(find_entry(only_plan(*with_both("function memalign;" + body + "; end memalign")), "memalign"),
                  nullptr);
    }
}

TEST(ProbeSite, ThrowingEntryGetsAnExitOnEveryReturn) {
    const File file = with_both(R"(
        function _Znwm
            sub $8, %rsp; site: je cold; js slow@PLT; call helper; first: ret
            handler: second: rep ret
        end _Znwm
        helper: mov $0xc3c3c3c3, %eax; ret
        cold: third: ret
        function slow; jmp 1f; 1: fourth: ret; end slow)");
    const Probe probe = expect_at_site(*file, "_Znwm");
    EXPECT_FALSE(probe.return_probe);
    EXPECT_EQ(probe.stack_growth, 8);
    EXPECT_THAT(exits_of(only_plan(*file)), ElementsAre(offset_of(*file, "first"), offset_of(*file, "second"),
                                                        offset_of(*file, "third"), offset_of(*file, "fourth")));
}

TEST(ProbeSite, PlacesNoExitAmongUndecodableBytes) {
    const ChosenPlan plan = only_plan(*with_both("function _Znwm; push %rbx; ret; .byte 0x06, 0xc3; end _Znwm"));
    EXPECT_EQ(find_entry(plan, "_Znwm"), nullptr);
    EXPECT_THAT(exits_of(plan), ElementsAre());
    EXPECT_THAT(plan.left_out, ElementsAre("_Znwm"));
}

TEST(ProbeSite, APlanHoldsWholeEntriesUpToItsBound) {
    const ChosenPlan plan = only_plan(*with_both("function _Znwm; nop; .rept 600; ret; .endr; end _Znwm"));
    EXPECT_EQ(plan.probes.size(), 2);
    EXPECT_THAT(plan.left_out, ElementsAre("_Znwm"));
}

}  // namespace
}  // namespace heaptap::test
