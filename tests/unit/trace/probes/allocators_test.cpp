// Plans for real allocators.
#include <gmock/gmock.h>

#include <set>
#include <sstream>

#include "binary/elf/symbol_table.h"
#include "plans.h"

namespace heaptap::test {
namespace {

struct Case {
    std::string label;
    std::string path;
    std::string allocator;
    std::vector<std::string> entries;  // besides malloc and free
};

void PrintTo(const Case& value, std::ostream* stream) { *stream << value.label; }

class RealAllocator : public testing::TestWithParam<Case> {
  protected:
    const File file = open_elf(GetParam().path);
};

INSTANTIATE_TEST_SUITE_P(
    Debian, RealAllocator,
    testing::Values(
        Case{"glibc", system_library("libc.so.6"), "glibc", {"calloc", "realloc", "posix_memalign", "aligned_alloc"}},
        Case{"static_glibc", program_path("binary_static_glibc"), "glibc", {"calloc", "realloc", "valloc", "pvalloc"}},
        Case{"musl", "/usr/lib/x86_64-linux-musl/libc.so", "musl", {"calloc", "realloc", "aligned_alloc"}},
        Case{"static_musl", program_path("case_entry_points_musl_static"), "musl", {"calloc", "aligned_alloc"}},
        Case{"jemalloc",
             system_library("libjemalloc.so.2"),
             "jemalloc",
             {"calloc", "realloc", "_Znwm", "_ZdlPvm", "mallocx", "rallocx", "xallocx", "dallocx", "sdallocx"}},
        Case{"static_jemalloc", program_path("binary_static_jemalloc"), "jemalloc", {"calloc", "realloc", "_Znwm"}},
        Case{"tcmalloc",
             system_library("libtcmalloc_minimal.so.4"),
             "tcmalloc",
             {"calloc", "realloc", "_Znwm", "_ZdlPvm", "_ZnwmRKSt9nothrow_t", "_ZnwmSt11align_val_t"}},
        Case{"mimalloc",
             system_library("libmimalloc.so.2"),
             "mimalloc",
             {"calloc", "mi_heap_realloc", "_Znwm", "mi_zalloc", "mi_heap_malloc"}}),
    testing::PrintToStringParamName());

TEST_P(RealAllocator, HasItsEntriesOnEmulatedInstructions) {
    const ChosenPlan plan = only_plan(*file);
    EXPECT_EQ(plan.allocator, GetParam().allocator);
    EXPECT_THAT(plan.with_return_probes.left_out, testing::IsEmpty());
    EXPECT_THAT(plan.without_return_probes.left_out, testing::IsEmpty());
    EXPECT_EQ(plan.probes.at(0).symbol, "malloc");
    EXPECT_TRUE(plan.probes.at(0).emulated && plan.probes.at(0).return_probe && plan.probes.at(0).leaf);
    EXPECT_EQ(plan.probes.at(1).symbol, "free");
    EXPECT_TRUE(plan.probes.at(1).emulated);
    for (const std::string& name : GetParam().entries) {
        const Probe probe = entry_of(plan, name);
        EXPECT_TRUE(probe.emulated) << name;
        EXPECT_EQ(probe.return_probe, probe.operation != Operation::Free && !name.starts_with("_Zn")) << name;
        EXPECT_FALSE(probe.leaf && probe.operation != Operation::Allocate) << name;
    }
}

std::map<std::uint64_t, std::string> disassemble(const std::string& path, const std::set<std::uint64_t>& addresses) {
    std::istringstream listing(output_of({"objdump", "-d", "--no-show-raw-insn", path}));
    std::map<std::uint64_t, std::string> instructions;
    for (std::string line; std::getline(listing, line);) {
        const std::size_t colon = line.find(":\t");
        if (colon == std::string::npos) continue;
        const std::uint64_t address = std::stoull(line, nullptr, 16);
        if (addresses.contains(address)) instructions[address] = line.substr(colon + 2);
    }
    return instructions;
}

TEST_P(RealAllocator, PutsEveryProbeWhereObjdumpSeesTheRightInstruction) {
    const ChosenPlan plan = only_plan(*file, ReturnProbes::Forbidden);
    std::set<std::uint64_t> addresses;
    for (const Probe& probe : plan.probes) EXPECT_TRUE(addresses.insert(*file->address_of(probe.file_offset)).second);
    const auto instructions = disassemble(file->path(), addresses);
    for (const Probe& probe : plan.probes) {
        const std::string& text = instructions.at(*file->address_of(probe.file_offset));
        EXPECT_FALSE(probe.return_probe);
        if (probe.operation == Operation::Exit) {
            EXPECT_THAT(text, testing::StartsWith(probe.pointer ? "jmp" : "ret"));
        }
        if (probe.emulated) {
            EXPECT_THAT(text, testing::MatchesRegex("push +%r.*|j[a-z]+ +[0-9a-f]+ .*"));
        }
    }
    for (const Probe& probe : only_plan(*file).probes) {
        EXPECT_NE(find_entry(plan, probe.symbol), nullptr) << probe.symbol;
    }
}

TEST_P(RealAllocator, PutsNoExitInMalloc) {
    const AddressRange malloc_code = range_of(symbol_named(*file, "malloc"));
    for (const std::uint64_t offset : exits_of(only_plan(*file))) {
        EXPECT_FALSE(malloc_code.contains(*file->address_of(offset)));
    }
}

TEST(Allocators, GlibcsCallocHasAnExitWhereItJumpsToMemset) {
    const ChosenPlan plan = only_plan(*open_elf(system_library("libc.so.6")), ReturnProbes::Forbidden);
    const auto is_tail_jump = [](const Probe& probe) {
        return probe.symbol == "calloc" && probe.operation == Operation::Exit && probe.pointer == Register::Rdi;
    };
    EXPECT_EQ(std::count_if(plan.probes.begin(), plan.probes.end(), is_tail_jump), 1);
}

TEST(Allocators, LeavesTheOperatorsOfLibstdcxxAlone) {
    for (const char* name : {"binary_static_glibc", "binary_jemalloc_plain_new"}) {
        const File file = open_elf(program_path(name));
        ASSERT_NE(symbol_named(*file, "_Znwm").st_size, 0);
        for (const Probe& probe : only_plan(*file).probes) EXPECT_FALSE(probe.symbol.starts_with("_Z")) << name;
    }
}

TEST(Allocators, FindsAPrefixedJemallocBesideGlibc) {
    for (const std::string prefix : {"je_", "vendored_"}) {
        const TemporaryFolder folder;
        std::string renamings;
        for (const char* name : {"malloc", "free", "calloc", "realloc", "posix_memalign", "aligned_alloc", "memalign",
                                 "valloc", "malloc_usable_size", "mallocx", "rallocx", "sdallocx", "mallctl"}) {
            renamings += fmt::format("{0} {1}{0}\n", name, prefix);
        }
        write_text(folder / "names", renamings);
        write_text(folder / "main.c", "int main(void) { return 0; }");
        output_of({"objcopy", "--redefine-syms=names", system_library("libjemalloc.a"), "prefixed.a"}, folder.path());
        output_of({"gcc", "-static", "main.c", "-Wl,-u," + prefix + "malloc", "prefixed.a", "-lm"}, folder.path());

        std::vector<ProbePlan> plans = plan_probes(*open_elf(folder / "a.out")).plans;
        ASSERT_EQ(plans.size(), 2);
        std::ranges::sort(plans, {}, &ProbePlan::kind);
        EXPECT_EQ(plans[0].allocator, "glibc");
        EXPECT_EQ(plans[0].with_return_probes.probes.at(0).symbol, "malloc");
        EXPECT_EQ(plans[1].allocator, "jemalloc");
        EXPECT_EQ(entry_of({plans[1], plans[1].with_return_probes}, prefix + "malloc").operation, Operation::Allocate);
        EXPECT_EQ(entry_of({plans[1], plans[1].with_return_probes}, prefix + "sdallocx").operation, Operation::Free);
    }
}

TEST(Allocators, NeedsNoSectionHeaders) {
    const std::string path = system_library("libmimalloc.so.2");
    const ChosenPlan plan = only_plan(*without_sections(path));
    EXPECT_EQ(plan.probes.size(), only_plan(*open_elf(path)).probes.size());
    EXPECT_EQ(exits_of(plan), exits_of(only_plan(*open_elf(path))));
}

TEST(Allocators, FindsNoneWhereNoneIsVisible) {
    for (const std::string& path :
         {system_library("libstdc++.so.6"), system_library("ld-linux-x86-64.so.2"), program_path("binary_shop"),
          program_path("case_stripped_static"), program_path("case_pure_go")}) {
        EXPECT_TRUE(plan_probes(*open_elf(path)).plans.empty()) << path;
    }
}

TEST(Allocators, AnUnknownOneNeedsPublicMallocAndFree) {
    const std::string both = "function malloc; nop; ret; end malloc; function free; nop; ret; end free;";
    const ChosenPlan plan = only_plan(*assemble(both));
    EXPECT_EQ(plan.allocator, "other");
    EXPECT_FALSE(plan.probes.at(0).leaf);
    for (const std::string& source : {std::string("function malloc; nop; ret; end malloc"), both + ".hidden malloc",
                                      both + "function _dl_allocate_tls; ret; end _dl_allocate_tls"}) {
        EXPECT_TRUE(plan_probes(*assemble(source)).plans.empty()) << source;
    }
}

TEST(Allocators, PlansNothingForAFileThatWasOverwritten) {
    const TemporaryFolder folder;
    std::filesystem::copy_file(program_path("case_entry_points_musl_static"), folder / "program");
    const File file = open_elf(folder / "program");
    write_text(folder / "program", read_text(program_path("binary_static_glibc")));
    EXPECT_TRUE(plan_probes(*file).plans.empty());
}

}  // namespace
}  // namespace heaptap::test
