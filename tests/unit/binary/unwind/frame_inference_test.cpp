#include "binary/unwind/frame_inference.h"

#include <gtest/gtest.h>

#include "binary/elf/symbol_table.h"
#include "binary/unwind/unwind_table.h"
#include "support/binary/files.h"

namespace heaptap::test {
namespace {

// Compilers go on naming the slot of rbp after restoring it, and prefer rbp to rsp where either would do.
bool agree(unwind_rule inferred, unwind_rule described) {
    if (rule_kind_of(inferred) == RULE_SP && rule_kind_of(described) == RULE_BP) return true;
    const bool restored =
        rule_bp_offset(inferred) == RULE_BP_UNCHANGED && -rule_bp_offset(described) > rule_cfa_offset(described);
    return rule_kind_of(inferred) == rule_kind_of(described) &&
           rule_cfa_offset(inferred) == rule_cfa_offset(described) &&
           (restored || rule_bp_offset(inferred) == rule_bp_offset(described));
}

TEST(FrameInference, ReproducesTheUnwindDataOfStrippedLibraries) {
    for (const char* name : {"libz.so.1", "libelf.so.1"}) {
        const File file = open_elf(system_library(name));
        const UnwindTable table = read_unwind_table(*file);
        std::uint64_t compared = 0;
        std::uint64_t wrong = 0;
        for (const InferredRule& inferred : infer_rules(*file, {})) {
            for (std::uint64_t address = inferred.start; address < inferred.end; ++address) {
                const unwind_rule described = find_rule(table, offset_of(*file, address));
                if (described == RULE_NONE || rule_kind_of(described) == RULE_PLT) continue;
                ++compared;
                wrong += agree(inferred.rule, described) ? 0 : 1;
            }
        }
        EXPECT_GT(compared, file->section(".text")->sh_size / 2) << name;
        EXPECT_LE(wrong, compared / 1000) << name;
    }
}

TEST(FrameInference, FollowsFramesOfVariableSize) {
    const File file = assemble(R"(function f
        push %rbp; mov %rsp, %rbp; push %rbx; fixed: sub %rdi, %rsp; varied: call helper
        lea -8(%rbp), %rsp; again: pop %rbx; leave; done: ret; end f
        helper: sub $24, %rsp; inner: call abort@PLT; never: ret
        function abort; hlt; end abort)");
    const std::vector<InferredRule> rules = infer_rules(*file, {});
    const auto rule_at = [&](const char* label) {
        const InferredRule* found = find_containing(rules, symbol_named(*file, label).st_value);
        return found == nullptr ? unwind_rule{RULE_NONE} : found->rule;
    };
    EXPECT_EQ(rule_at("fixed"), make_rule(RULE_SP, 24, -16));
    EXPECT_EQ(rule_at("varied"), make_rule(RULE_BP, 16, -16));
    EXPECT_EQ(rule_at("again"), make_rule(RULE_SP, 24, -16));
    EXPECT_EQ(rule_at("done"), make_rule(RULE_SP, 8, RULE_BP_UNCHANGED));
    EXPECT_EQ(rule_at("inner"), make_rule(RULE_SP, 32, RULE_BP_UNCHANGED));
    EXPECT_EQ(rule_at("never"), RULE_NONE);
}

TEST(FrameInference, GivesMuslRules) {
    for (const std::string& path :
         {std::string("/usr/lib/x86_64-linux-musl/libc.so"), program_path("case_entry_points_musl_static")}) {
        const File file = open_elf(path);
        const UnwindTable table = read_unwind_table(*file);
        const AddressRange code = range_of(symbol_named(*file, "posix_memalign"));
        EXPECT_EQ(find_rule(table, offset_of(*file, code.start)), make_rule(RULE_SP, 8, RULE_BP_UNCHANGED)) << path;
        EXPECT_EQ(find_rule(table, offset_of(*file, code.start + 1)), make_rule(RULE_SP, 16, RULE_BP_UNCHANGED))
            << path;
    }
}

}  // namespace
}  // namespace heaptap::test
