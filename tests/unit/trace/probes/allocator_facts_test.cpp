// What is known of an allocator besides its entries: its rounding, its profiler, and its blocks.
#include <gmock/gmock.h>

#include <sstream>

#include "heap/allocators/allocators.h"
#include "plans.h"

namespace heaptap::test {
namespace {

constexpr const char* kMuslLibrary = "/usr/lib/x86_64-linux-musl/libc.so";

ChosenPlan plan_of_library(std::string_view name) { return only_plan(*open_elf(system_library(name))); }

/// Compares rounded_size with what usable_sizes.c prints, plus `header`. It must be known up to `known_up_to`.
void expect_rounding(const ProbePlan& plan, const Arguments& command, std::uint64_t known_up_to,
                     std::uint64_t header = 0) {
    std::istringstream lines(output_of(command));
    std::uint64_t count = 0;
    for (std::uint64_t size = 0, usable = 0; lines >> size >> usable; count++) {
        ASSERT_EQ(rounded_size(plan.kind, plan.build, size),
                  size <= known_up_to ? std::optional(usable + header) : std::nullopt)
            << plan.allocator << " " << size;
    }
    EXPECT_GT(count, 100);
}

Arguments with_preload(std::string_view library) {
    return {"env", fmt::format("LD_PRELOAD={}", library), program_path("case_usable_sizes")};
}

TEST(Rounding, AgreesWithEachAllocator) {
    for (const char* library : {"libjemalloc.so.2", "libtcmalloc_minimal.so.4"}) {
        expect_rounding(plan_of_library(library), with_preload(library), UINT64_MAX);
    }
    expect_rounding(plan_of_library("libmimalloc.so.2"), with_preload("libmimalloc.so.2"), 64 << 10);
    expect_rounding(plan_of_library("libtbbmalloc.so.2"), with_preload("libtbbmalloc_proxy.so.2"), 8128);
    expect_rounding(only_plan(*open_elf(kMuslLibrary)), {program_path("case_usable_sizes_musl")}, UINT64_MAX);
}

TEST(Rounding, OfGlibcIncludesTheHeader) {
    const ChosenPlan plan = plan_of_library("libc.so.6");
    std::istringstream lines(
        output_of({"env", "GLIBC_TUNABLES=glibc.malloc.mmap_threshold=33554432", program_path("case_usable_sizes")}));
    std::uint64_t size = 0;
    for (std::uint64_t usable = 0; lines >> size >> usable;) {
        const std::uint64_t header = size < 32 * kMebibyte ? 8 : 16;  // a chunk with a mapping of its own has 16
        ASSERT_EQ(rounded_size(plan.kind, plan.build, size), usable + header) << size;
    }
    EXPECT_GT(size, 32 * kMebibyte);
}

/// jemalloc's answer to "arenas.nbins", and the node that leads to it.
ChosenPlan jemalloc_with(int bin_count, const std::string& more_strings = "", const Arguments& options = {}) {
    return only_plan(*assemble(fmt::format(R"(
        function je_mallocx; nop; ret; end je_mallocx
        answer: mov $1, %eax; movl ${}, (%rcx); ret
        .section .rodata; .ascii "arenas."; name: .asciz "nbins"; {}
        .data; .quad 1, name, 0, 0, answer)",
                                           bin_count, more_strings),
                               options));
}

TEST(Rounding, FollowsHowJemallocWasBuilt) {
    const auto rounded = [](const ProbePlan& plan, std::uint64_t size) {
        return rounded_size(plan.kind, plan.build, size);
    };
    EXPECT_EQ(rounded(jemalloc_with(36), 17), 32);
    EXPECT_EQ(rounded(jemalloc_with(39), 17), 24);
    EXPECT_EQ(rounded(jemalloc_with(39, "", {"-Wl,-z,pack-relative-relocs"}), 17), 24);
    EXPECT_EQ(rounded(jemalloc_with(28), 17), std::nullopt);
    EXPECT_EQ(rounded(jemalloc_with(36), 100'000), 114'688);
    const std::string newer = R"(.asciz "disable_large_size_classes")";
    EXPECT_EQ(rounded(jemalloc_with(36, newer), 100'000), 102'400);
    EXPECT_EQ(rounded(jemalloc_with(52, newer), 300'000), 327'680);  // pages of 64 KiB
}

bool walks(const ProbePlan& plan, const ProcessSettings& settings) {
    return walks_stacks(plan.kind, plan.build, settings);
}

TEST(OwnProfiler, OfJemallocFollowsTheLastSourceThatSetsProf) {
    const ChosenPlan plan = plan_of_library("libjemalloc.so.2");
    EXPECT_EQ(options_link(plan.kind, plan.build), "/etc/malloc.conf");
    EXPECT_FALSE(walks(plan, {}));
    EXPECT_FALSE(walks(plan, {.environment = {"MALLOC_CONF=prof_active:true", "JE_MALLOC_CONF=prof:true"}}));
    EXPECT_TRUE(walks(plan, {.environment = {"A=1", "MALLOC_CONF=narenas:1,prof:true,prof_active:false"}}));
    EXPECT_TRUE(walks(plan, {.options_link_target = "prof:true"}));
    EXPECT_FALSE(walks(plan, {.environment = {"MALLOC_CONF=prof:false"}, .options_link_target = "prof:true"}));

    const ChosenPlan prefixed = jemalloc_with(36);
    EXPECT_EQ(options_link(prefixed.kind, prefixed.build), "/etc/je_malloc.conf");
    EXPECT_TRUE(walks(prefixed, {.environment = {"JE_MALLOC_CONF=prof:true"}}));
    EXPECT_FALSE(walks(prefixed, {.environment = {"MALLOC_CONF=prof:true"}}));
}

TEST(OwnProfiler, OfJemallocMayBeCompiledIntoAnotherFile) {
    const File library = open_elf(system_library("libjemalloc.so.2"));
    const ChosenPlan plan = only_plan(*library);
    const auto walks_beside = [&](const std::string& variable, const std::string& options) {
        const File program = assemble(fmt::format(
            R"(.section .rodata; text: .asciz "{1}"; .data; .globl {0}; {0}: .quad text)", variable, options));
        return walks(plan, {.compiled_in = plan_probes(*program).settings});
    };
    EXPECT_FALSE(walks(plan, {.compiled_in = plan_probes(*library).settings}));
    EXPECT_TRUE(walks_beside("malloc_conf", "prof:true"));
    EXPECT_TRUE(walks_beside("malloc_conf", "narenas:2,prof:true,prof_active:false"));
    EXPECT_FALSE(walks_beside("malloc_conf", "narenas:2"));
    EXPECT_FALSE(walks_beside("advice", "prof:true"));
}

TEST(OwnProfiler, OfGperftoolsNeedsTheFullLibraryAndASwitch) {
    EXPECT_FALSE(walks(plan_of_library("libtcmalloc_minimal.so.4"), {.environment = {"HEAPPROFILE=/tmp/p"}}));
    const ChosenPlan full = only_plan(*assemble(R"(
        function tc_malloc; nop; ret; end tc_malloc; function tc_set_new_mode; ret; end tc_set_new_mode
        .section .rodata; .asciz "TCMALLOC_SAMPLE_PARAMETER")"));
    for (const char* variable : {"HEAPPROFILE=/tmp/p", "HEAPCHECK=normal", "TCMALLOC_SAMPLE_PARAMETER=524288"}) {
        EXPECT_TRUE(walks(full, {.environment = {variable}})) << variable;
    }
    EXPECT_FALSE(walks(full, {.environment = {"HEAPPROFILE=", "TCMALLOC_SAMPLE_PARAMETER=0"}}));
    const File program = assemble("function f; jmp HeapProfilerStart@PLT; end f");
    EXPECT_TRUE(walks(full, {.compiled_in = plan_probes(*program).settings}));
}

TEST(OwnProfiler, IsAssumedOfGooglesTcmallocAndOfAWrapperWithAnUnwinder) {
    EXPECT_TRUE(walks(only_plan(*open_elf(program_path("case_stand_in_google"))), {}));
    const auto wrapper_calling = [](const char* function) {
        return only_plan(*assemble(
            fmt::format("function malloc; call {}@PLT; ret; end malloc; function free; nop; ret; end free", function)));
    };
    for (const char* unwinder : {"backtrace", "unw_backtrace", "_Unwind_Backtrace", "_ULx86_64_init_local"}) {
        EXPECT_TRUE(walks(wrapper_calling(unwinder), {})) << unwinder;
    }
    EXPECT_FALSE(walks(wrapper_calling("__libc_malloc"), {}));
    EXPECT_FALSE(walks(plan_of_library("libc.so.6"), {.environment = {"MALLOC_CONF=prof:true"}}));
}

}  // namespace
}  // namespace heaptap::test
