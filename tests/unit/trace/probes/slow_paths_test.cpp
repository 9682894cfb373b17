// Slow paths are found in stripped files, and checked against the symbols that were taken away.
#include <gmock/gmock.h>

#include "binary/elf/symbol_table.h"
#include "plans.h"

namespace heaptap::test {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

constexpr std::array kBothKinds = {ReturnProbes::Allowed, ReturnProbes::Forbidden};

/// A plan made without the symbols in `named`, which tell where its probes are.
struct NamedPlan {
    [[nodiscard]] AddressRange range_of(std::string_view function) const {
        const Elf64_Sym symbol = symbol_named(*named, function);
        const std::uint64_t start = offset_of(*file, symbol.st_value);
        return {start, start + symbol.st_size};
    }

    [[nodiscard]] bool is_inner(std::string_view function) const {
        return find_containing(plan.inner_code, range_of(function).end - 1) != nullptr;
    }

    [[nodiscard]] std::vector<Probe> probes(ReturnProbes kind, Operation operation) const {
        std::vector<Probe> found = plan.slow_path(kind).probes;
        std::erase_if(found, [&](const Probe& probe) { return probe.operation != operation; });
        return found;
    }

    void expect_probe(std::size_t index, std::string_view function, Register size) const {
        for (const ReturnProbes kind : kBothKinds) {
            const Probe probe = probes(kind, Operation::Allocate).at(index);
            EXPECT_TRUE(range_of(function).contains(probe.file_offset)) << function;
            EXPECT_EQ(probe.size, size) << function;
            EXPECT_TRUE(probe.emulated) << function;
        }
    }

    File file;
    File named;
    ProbePlan plan = only_plan(*file);
};

NamedPlan plan_of_stripped_jemalloc() {
    const TemporaryFolder folder;
    write_text(folder / "main.c", "int main() { mallocx(1, 0); }");
    output_of({"gcc", "-w", "-rdynamic", "main.c", "-l:libjemalloc_pic.a", "-lm"}, folder.path());
    output_of({"strip", "a.out", "-o", "stripped"}, folder.path());
    return {open_elf(folder / "stripped"), open_elf(folder / "a.out")};
}

TEST(SlowPath, OfGlibcIsIntMalloc) {
    const File libc = open_elf(system_library("libc.so.6"));
    const std::string id = libc->build_id().value_or("none");
    const File debug = open_elf(fmt::format("/usr/lib/debug/.build-id/{}/{}.debug", id.substr(0, 2), id.substr(2)));
    const File linked = open_elf(program_path("binary_static_glibc"));
    for (const NamedPlan& glibc : {NamedPlan{libc, debug}, NamedPlan{linked, linked}}) {
        glibc.expect_probe(0, "_int_malloc", Register::Rsi);
        EXPECT_EQ(glibc.plan.slow_path_with_return_probes.probes.size(), 1);
        for (const char* name : {"__libc_malloc", "__libc_calloc", "_int_realloc", "_int_memalign"}) {
            EXPECT_TRUE(glibc.is_inner(name)) << name;
        }
        for (const char* name : {"__strdup", "__fopen_internal", "_IO_file_doallocate"}) {
            EXPECT_FALSE(glibc.is_inner(name)) << name;
        }
    }
}

TEST(SlowPath, OfJemallocIsMallocDefaultAndTheLargePath) {
    const NamedPlan jemalloc = plan_of_stripped_jemalloc();
    jemalloc.expect_probe(0, "je_malloc_default", Register::Rdi);
    jemalloc.expect_probe(1, "je_large_palloc", Register::Rdx);
    for (const char* name : {"calloc", "do_rallocx", "je_arena_ralloc", "je_large_ralloc", "je_arena_palloc"}) {
        EXPECT_TRUE(jemalloc.is_inner(name)) << name;
    }
    EXPECT_FALSE(jemalloc.is_inner("main"));
}

TEST(SlowPath, OfGperftoolsHasNoReturnProbeWhereNewMayThrow) {
    const File file = open_elf(system_library("libtcmalloc_minimal.so.4"));
    const NamedPlan gperftools{file, file};
    gperftools.expect_probe(0, "_ZN8tcmalloc11ThreadCache21FetchFromCentralCacheEjiPFPvmE", Register::Rdx);
    EXPECT_FALSE(gperftools.probes(ReturnProbes::Allowed, Operation::Allocate).at(0).return_probe);
    EXPECT_THAT(gperftools.probes(ReturnProbes::Allowed, Operation::Exit), testing::Not(IsEmpty()));
    EXPECT_TRUE(gperftools.is_inner("_ZN8tcmalloc24allocate_full_malloc_oomEm"));
}

TEST(SlowPath, IsOnInstructionsOfItsOwnInEachOfDebiansAllocators) {
    const std::map<std::string, std::vector<std::string>> expected{
        {"libc.so.6", {"_int_malloc"}},
        {"libjemalloc.so.2", {"malloc_default", "large_palloc"}},
        {"libtcmalloc_minimal.so.4", {"FetchFromCentralCache", "do_malloc_pages"}},
        {"libmimalloc.so.2", {"_mi_malloc_generic"}}};
    for (const auto& [library, functions] : expected) {
        const File file = open_elf(system_library(library));
        const ProbePlan plan = only_plan(*file);
        for (const ReturnProbes kind : kBothKinds) {
            std::vector<std::string> found;
            for (const Probe& probe : plan.slow_path(kind).probes) {
                if (probe.operation == Operation::Allocate) found.push_back(probe.symbol);
                EXPECT_EQ(std::ranges::count(plan.choose(kind).probes, probe.file_offset, &Probe::file_offset), 0);
                EXPECT_TRUE(!probe.return_probe || (kind == ReturnProbes::Allowed && probe.stack_growth == 0));
                std::array<std::uint8_t, 8> code{};
                ASSERT_TRUE(file->read_into(probe.file_offset, code));
                EXPECT_EQ(probe.code, code);
            }
            EXPECT_EQ(found, functions) << library;
        }
    }
}

std::string jemalloc_with(const std::string& malloc, const std::string& slow) {
    return "function je_mallctl; ret; end je_mallctl; function je_malloc; " + malloc +
           "; end je_malloc; slow: .cfi_startproc; " + slow +
           "; .cfi_endproc; other: .cfi_startproc; ret; .cfi_endproc";
}

TEST(SlowPath, ExitsBeforeAReturnThatAnEntryHasTaken) {
    const File file = assemble(jemalloc_with(
        "je slow; ret", "push %rbx; je 1f; first: pop %rbx; ret; 1: pop %rbx; second: mov %rdx, %rax; ret"));
    const NamedPlan jemalloc{file, file};
    const auto is_exit = [&](std::string_view label, std::uint32_t growth, std::optional<Register> result) {
        return testing::AllOf(testing::Field(&Probe::file_offset, offset_of(*file, label)),
                              testing::Field(&Probe::stack_growth, growth), testing::Field(&Probe::pointer, result));
    };
    EXPECT_THAT(jemalloc.probes(ReturnProbes::Forbidden, Operation::Exit),
                ElementsAre(is_exit("first", 8, std::nullopt), is_exit("second", 0, Register::Rdx)));
}

TEST(SlowPath, IsNotGuessed) {
    // Two ways out; no fast path; a cold part, with no return address on top; the size is lost; inside a function.
    for (const char* malloc : {"je slow; js other; ret", "call slow; ret", "push %rbx; je slow; pop %rbx; ret",
                               "xor %edi, %edi; je slow; ret", "je slow + 1; ret"}) {
        const ProbePlan plan = only_plan(*assemble(jemalloc_with(malloc, "push %rbx; pop %rbx; ret")));
        for (const ReturnProbes kind : kBothKinds) EXPECT_THAT(plan.slow_path(kind).probes, IsEmpty()) << malloc;
    }
}

}  // namespace
}  // namespace heaptap::test
