// Allocators whose symbols are gone, or in another file, and operators that may or may not be one.
#include <gmock/gmock.h>

#include "plans.h"

namespace heaptap::test {
namespace {

/// A copy of a stripped library in which the functions that it defines have no names.
File without_exports(const std::string& path) {
    const File original = open_elf(path);
    const SymbolTable symbols = SymbolTable::read_dynamic(*original);
    return edited(path, [&](std::string& bytes) {
        for (std::size_t index = 0; index < symbols.size(); ++index) {
            if (!is_defined_function(symbols[index])) continue;
            overwrite(bytes, original->section(".dynsym")->sh_offset + index * sizeof(Elf64_Sym), Elf64_Word{0});
        }
    });
}

File link_with_jemalloc(const std::string& source, const std::string& exported) {
    const TemporaryFolder folder;
    write_text(folder / "main.c", source);
    write_text(folder / "exports", "{ " + exported + " local: *; };");
    output_of({"gcc", "-w", "-s", "-rdynamic", "main.c", "-l:libjemalloc_pic.a", "-lm", "-Wl,--version-script=exports"},
              folder.path());
    return open_elf(folder / "a.out");
}

TEST(HiddenAllocator, IsKnownByItsStrings) {
    const FilePlan plan = plan_probes(*link_with_jemalloc("int main() { mallocx(1, 0); }", ""));
    EXPECT_TRUE(plan.plans.empty());
    EXPECT_THAT(plan.hidden_allocators, testing::ElementsAre("jemalloc"));
    for (const auto& [library, name] : {std::pair("libmimalloc.so.2", "mimalloc"),
                                        {"libtbbmalloc.so.2", "onetbb"},
                                        {"libtcmalloc_minimal.so.4", "tcmalloc"}}) {
        EXPECT_THAT(plan_probes(*without_exports(system_library(library))).hidden_allocators,
                    testing::ElementsAre(name));
    }
    for (const File& file :
         {open_elf(program_path("case_stripped_static")), without_sections(program_path("case_stripped_static"))}) {
        EXPECT_THAT(plan_probes(*file).hidden_allocators, testing::ElementsAre("glibc"));
    }
}

TEST(HiddenAllocator, ThatExportsMallocIsProbedAndIsMissedOnlyByRust) {
    const std::string exported = "global: malloc; free;";
    const File in_c = link_with_jemalloc("int main() { mallocx(1, 0); }", exported);
    EXPECT_EQ(only_plan(*in_c).allocator, "jemalloc");
    EXPECT_EQ(only_plan(*in_c).build.quantum, 16);
    EXPECT_TRUE(plan_probes(*in_c).hidden_allocators.empty());
    const File in_rust = link_with_jemalloc(R"(int main() { mallocx(1, 0); puts("/rustc/0123/library"); })", exported);
    EXPECT_THAT(plan_probes(*in_rust).hidden_allocators, testing::ElementsAre("jemalloc"));
}

// This program holds heaptap's own list of strings. Debian's Redis links jemalloc and prints its name and options.
TEST(HiddenAllocator, IsNotSeenWhereOneIsOnlyNamedOrLinked) {
    for (const std::string& path :
         {std::filesystem::read_symlink("/proc/self/exe").string(), std::string("/usr/bin/redis-server"),
          system_library("libc.so.6"), system_library("ld-linux-x86-64.so.2"), system_library("libjemalloc.so.2"),
          system_library("libtbbmalloc_proxy.so.2"), program_path("binary_static_jemalloc")}) {
        EXPECT_THAT(plan_probes(*open_elf(path)).hidden_allocators, testing::IsEmpty()) << path;
    }
}

TEST(DebugFile, NamesTheAllocatorOfAStrippedProgram) {
    const TemporaryFolder folder;
    const std::string whole = program_path("binary_static_glibc");
    output_of({"objcopy", "--only-keep-debug", whole, "debug"}, folder.path());
    output_of({"strip", whole, "-o", "program"}, folder.path());
    const FilePlan plan = plan_probes(*open_elf(folder / "program"), open_elf(folder / "debug").get());
    EXPECT_TRUE(plan.hidden_allocators.empty());
    const auto offsets = [](const ProbeSet& set) {
        std::vector<std::uint64_t> all;
        for (const Probe& probe : set.probes) all.push_back(probe.file_offset);
        return all;
    };
    EXPECT_EQ(offsets(plan.plans.at(0).with_return_probes), offsets(only_plan(*open_elf(whole))));
}

TEST(DebugFile, CannotPutAProbeInsideAnInstruction) {
    const std::string code = "start: .cfi_startproc; mov $0x53535353, %eax; ret; .cfi_endproc;";
    const auto plans_with_entry_at = [&](int offset) {
        const File debug = assemble(code + fmt::format(".type je_mallocx, @function; je_mallocx = start + {}", offset));
        return plan_probes(*assemble(code, {"-s"}), debug.get()).plans;
    };
    EXPECT_EQ(plans_with_entry_at(0).size(), 1);
    EXPECT_EQ(plans_with_entry_at(1).size(), 0);
}

TEST(AnyPrefix, NeedsTwoOfJemallocsOwnNames) {
    const std::string one = "function my_mallocx; nop; ret; end my_mallocx; function my_free; nop; ret; end my_free;";
    EXPECT_TRUE(plan_probes(*assemble(one)).plans.empty());
    const ChosenPlan plan = only_plan(*assemble(one + "function my_mallctl; ret; end my_mallctl"));
    EXPECT_EQ(plan.allocator, "jemalloc");
    EXPECT_EQ(plan.build.prefix, "my_");
    EXPECT_EQ(entry_of(plan, "my_free").operation, Operation::Free);
}

TEST(InlinedEntries, AreLeftOutOnlyWhereTheyCannotBeFollowed) {
    EXPECT_THAT(only_plan(*open_elf(program_path("case_inlined_allocator"))).left_out, testing::IsEmpty());
    EXPECT_THAT(only_plan(*open_elf(program_path("case_inlined_anywhere"))).left_out,
                testing::ElementsAre("inlined copies of je_malloc"));
}

TEST(InlinedEntries, OfFreeAreProbedAtTheFirstOfTheirChecks) {
    const auto with_caller = [](const std::string& checks) {
        return assemble(R"(
            function je_mallctl; ret; end je_mallctl; function je_free; je slow; ret; end je_free; slow: ret
            function caller; js 2f; )" +
                        checks + "; 2: ret; 1: mov %r13, %rdi; call slow; jmp 2b; end caller");
    };
    const File file = with_caller("site: jne 1f; test %eax, %eax; je 1f; jae 1f");
    const ChosenPlan plan = only_plan(*file);
    EXPECT_EQ(plan.probes.size(), 2);
    EXPECT_EQ(entry_of(plan, "inlined je_free").file_offset, offset_of(*file, "site"));
    EXPECT_EQ(entry_of(plan, "inlined je_free").pointer, Register::R13);
    // One check may be the caller's own choice of whether to free at all.
    EXPECT_THAT(only_plan(*with_caller("jne 1f")).left_out, testing::ElementsAre("inlined copies of je_free"));
}

TEST(LoneOperatorNew, IsProbedOnlyIfItCanReturnWithoutAnAllocator) {
    for (const std::string& path : {program_path("case_own_new_wrapper"), system_library("libtbbmalloc_proxy.so.2")}) {
        EXPECT_TRUE(plan_probes(*open_elf(path)).plans.empty()) << path;
    }
    for (const char* body :
         {"jmp malloc@PLT", "call mi_new@PLT; ret", "js 1f; call abort@PLT; ret; 1: jmp calloc@PLT"}) {
        EXPECT_TRUE(plan_probes(*assemble(fmt::format("function _Znwm; {}; end _Znwm", body))).plans.empty()) << body;
    }
    const ChosenPlan pool = only_plan(*open_elf(program_path("case_own_new_pool")));
    EXPECT_FALSE(entry_of(pool, "_Znwm").return_probe);
    EXPECT_EQ(entry_of(pool, "_ZdlPv").operation, Operation::Free);
    EXPECT_TRUE(pool.left_out.empty());
}

TEST(LoneOperatorNew, IsLeftOutIfItMayEndInATailCall) {
    const ChosenPlan plan = only_plan(*assemble("function _Znwm; js 1f; ret; 1: jmp malloc@PLT; end _Znwm"));
    EXPECT_TRUE(plan.probes.empty());
    EXPECT_THAT(plan.left_out, testing::ElementsAre("_Znwm"));
}

}  // namespace
}  // namespace heaptap::test
