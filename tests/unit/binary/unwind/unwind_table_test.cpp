#include "binary/unwind/unwind_table.h"

#include <dwarf.h>
#include <elfutils/libdw.h>
#include <gtest/gtest.h>

#include <set>

#include "support/binary/files.h"

namespace heaptap::test {
namespace {

constexpr int kBp = 6;
constexpr int kSp = 7;
constexpr int kReturnAddress = 16;

/// The rule that libdw's reading of the same data calls for.
class Oracle {
  public:
    explicit Oracle(const ElfFile& file) {
        elf_version(EV_CURRENT);
        elf_.reset(elf_begin(file.fd(), ELF_C_READ_MMAP, nullptr));
        frames_.reset(dwarf_getcfi_elf(elf_.get()));
    }

    [[nodiscard]] unwind_rule rule_at(std::uint64_t address) const {
        Dwarf_Frame* frame = nullptr;
        if (dwarf_cfi_addrframe(frames_.get(), address, &frame) != 0) return RULE_NONE;
        const std::unique_ptr<Dwarf_Frame, decltype(&std::free)> cleanup(frame, std::free);
        bool signal = false;
        dwarf_frame_info(frame, nullptr, nullptr, &signal);
        const std::vector<Dwarf_Op> return_address = saved(frame, kReturnAddress);
        if (signal) return make_rule(RULE_SIGNAL, 0, 0);
        if (return_address.empty()) return make_rule(RULE_ROOT, 0, 0);
        if (from_cfa(return_address) != -8) return make_rule(RULE_UNSUPPORTED, 0, 0);

        Dwarf_Op* cfa = nullptr;
        std::size_t length = 0;
        dwarf_frame_cfa(frame, &cfa, &length);
        const std::vector<Dwarf_Op> bp = saved(frame, kBp);
        const int bp_offset = bp.empty() ? RULE_BP_UNCHANGED : from_cfa(bp).value_or(RULE_BP_LOST);
        if (length == 1 && cfa->atom == DW_OP_bregx && (cfa->number == kSp || cfa->number == kBp)) {
            return make_rule(cfa->number == kSp ? RULE_SP : RULE_BP, static_cast<int>(cfa->number2), bp_offset);
        }
        if (length == 2 && cfa[0].atom == DW_OP_breg6 && cfa[1].atom == DW_OP_deref) {
            return make_rule(RULE_REALIGNED, static_cast<int>(cfa->number), static_cast<int>(bp.back().number));
        }
        if (length == 9) return make_rule(RULE_PLT, (cfa[4].atom - DW_OP_lit0) * 8, bp_offset);
        return make_rule(RULE_UNSUPPORTED, 0, 0);
    }

  private:
    static std::vector<Dwarf_Op> saved(Dwarf_Frame* frame, int number) {
        std::array<Dwarf_Op, 3> memory{};
        Dwarf_Op* operations = nullptr;
        std::size_t length = 0;
        dwarf_frame_register(frame, number, memory.data(), &operations, &length);
        return {operations, operations + length};
    }

    static std::optional<int> from_cfa(const std::vector<Dwarf_Op>& location) {
        if (location.size() != 2 || location[1].atom != DW_OP_plus_uconst) return std::nullopt;
        return static_cast<int>(location[1].number);
    }

    std::unique_ptr<Elf, decltype(&elf_end)> elf_{nullptr, elf_end};
    std::unique_ptr<Dwarf_CFI, decltype(&dwarf_cfi_end)> frames_{nullptr, dwarf_cfi_end};
};

TEST(UnwindTable, AgreesWithLibdwAtBothEndsAndTheMiddleOfEveryRow) {
    std::set<rule_kind> kinds;
    for (const std::string& path : {system_library("libc.so.6"), system_library("libstdc++.so.6"),
                                    program_path("binary_shop"), program_path("binary_static_glibc")}) {
        const File file = open_elf(path);
        const UnwindTable table = read_unwind_table(*file);
        const Oracle oracle(*file);
        ASSERT_EQ(table.front().file_offset, 0);
        ASSERT_EQ(table.back().rule, RULE_NONE);
        for (std::size_t index = 1; index + 1 < table.size(); ++index) {
            const std::uint32_t first = table[index].file_offset;
            const std::uint32_t last = table[index + 1].file_offset - 1;
            ASSERT_LE(first, last);
            ASSERT_NE(table[index].rule, table[index + 1].rule);
            kinds.insert(rule_kind_of(table[index].rule));
            if (rule_kind_of(table[index].rule) == RULE_CALLEE_SAVED) continue;  // made of two functions' data
            for (const std::uint32_t offset : {first, (first + last) / 2, last}) {
                ASSERT_EQ(find_rule(table, offset), oracle.rule_at(*file->address_of(offset))) << path << " " << offset;
            }
        }
    }
    kinds.insert(RULE_FRAME_RECORD);  // which no unwind data gives
    EXPECT_EQ(kinds.size(), RULE_UNSUPPORTED + 1);
}

TEST(UnwindTable, IsTheSameWithoutSections) {
    const UnwindTable expected = read_unwind_table(*open_elf(system_library("libc.so.6")));
    const UnwindTable table = read_unwind_table(*without_sections(system_library("libc.so.6")));
    ASSERT_EQ(table.size(), expected.size());
    EXPECT_EQ(std::memcmp(table.data(), expected.data(), table.size() * sizeof(unwind_row)), 0);
}

rule_kind kind_at(const ElfFile& file, std::uint64_t address) {
    return rule_kind_of(find_rule(read_unwind_table(file), offset_of(file, address)));
}

TEST(UnwindTable, EndsStacksAtTheLoadersEntry) {
    const File loader = open_elf(system_library("ld-linux-x86-64.so.2"));
    EXPECT_EQ(kind_at(*loader, loader->header().e_entry), RULE_ROOT);
    EXPECT_EQ(kind_at(*loader, loader->header().e_entry + 57), RULE_ROOT);  // in _dl_start_user
}

TEST(UnwindTable, LeavesOtherUndescribedCodeWithoutARule) {
    const File shop = open_elf(program_path("binary_shop"));
    EXPECT_EQ(kind_at(*shop, symbol_named(*shop, "frame_dummy").st_value), RULE_NONE);
    const File library = assemble("function f; ret; end f", {"-Wl,-e,f,-soname,l.so,--no-as-needed", "-lc"});
    EXPECT_EQ(kind_at(*library, library->header().e_entry), RULE_NONE);
}

TEST(UnwindTable, ReadsCompressedDebugFrames) {
    const File go = open_elf(program_path("case_pure_go"));
    ASSERT_EQ(go->section(".eh_frame"), nullptr);
    EXPECT_EQ(find_rule(read_unwind_table(*go), offset_of(*go, "main.main")), make_rule(RULE_SP, 8, RULE_BP_UNCHANGED));
}

unwind_rule rule_after(const std::string& directives) {
    const File file = assemble("function f; .cfi_startproc; nop; " + directives + "; here: ret; .cfi_endproc; end f",
                               {"-Wl,--no-eh-frame-hdr"});
    return find_rule(read_unwind_table(*file), offset_of(*file, "here"));
}

rule_kind kind_in_call_from_rbx_frame(const std::string& callee) {
    const File file = assemble(R"(
        function f; .cfi_startproc; push %rbx; .cfi_def_cfa_offset 16; mov %rsp, %rbx; .cfi_def_cfa_register rbx
        and $-64, %rsp; call g; back: ud2; .cfi_endproc; end f
        g: .cfi_startproc;)" + callee +
                               "; ret; .cfi_endproc");
    const UnwindTable table = read_unwind_table(*file);
    EXPECT_EQ(rule_kind_of(find_rule(table, offset_of(*file, "back"))), RULE_UNSUPPORTED);
    const unwind_rule rule = find_rule(table, offset_of(*file, "back") - 1);
    EXPECT_TRUE(rule_kind_of(rule) != RULE_CALLEE_SAVED || rule == make_rule(RULE_CALLEE_SAVED, 16, -24));
    return rule_kind_of(rule);
}

TEST(UnwindTable, CrossesAFrameBasedOnRbxIfItsCalleeSavesThatAtOnce) {
    const std::string saves = "push %r12; push %rbx; .cfi_def_cfa_offset 24; .cfi_offset rbx, -24";
    EXPECT_EQ(kind_in_call_from_rbx_frame(saves), RULE_CALLEE_SAVED);
    EXPECT_EQ(kind_in_call_from_rbx_frame("call abort@PLT; " + saves), RULE_UNSUPPORTED);
    EXPECT_EQ(kind_in_call_from_rbx_frame("nop"), RULE_UNSUPPORTED);
}

TEST(UnwindTable, SaysWhatARuleCannotHold) {
    const unwind_rule unsupported = make_rule(RULE_UNSUPPORTED, 0, 0);
    EXPECT_EQ(rule_after(".cfi_def_cfa_offset 8388600"), make_rule(RULE_SP, RULE_MAX_CFA_OFFSET, RULE_BP_UNCHANGED));
    EXPECT_EQ(rule_after(".cfi_def_cfa_offset 8388608"), unsupported);
    EXPECT_EQ(rule_after(".cfi_def_cfa_offset 12"), unsupported);
    EXPECT_EQ(rule_after(".cfi_offset rbp, -496"), make_rule(RULE_SP, 8, -496));
    EXPECT_EQ(rule_after(".cfi_offset rbp, -504"), make_rule(RULE_SP, 8, RULE_BP_LOST));
    EXPECT_EQ(rule_after(".cfi_register rbp, r9"), make_rule(RULE_SP, 8, RULE_BP_LOST));
    EXPECT_EQ(rule_after(".cfi_escape 0x0b"), unsupported);  // restores a state that was never remembered
    EXPECT_EQ(rule_after(".cfi_escape 0x3f"), unsupported);  // no such instruction
}

}  // namespace
}  // namespace heaptap::test
