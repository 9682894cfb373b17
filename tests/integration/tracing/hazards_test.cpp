// Ways of harming or miscounting that no ordinary program shows.
#include <bpf/libbpf.h>
#include <heaptap_bpf.skel.h>

#include <memory>

#include "puppet.h"

namespace heaptap::test {
namespace {

TEST(Hazards, NoReturnProbeIsPlacedAfterTheStackPointerHasMoved) {
    const Traced traced = trace({}, {program_path("moved_stack")});
    EXPECT_EQ(traced.status, 0);
    EXPECT_EQ(sum_over(traced.snapshot, "through_wrapper"), (Counts{2, 150, 1, 100}));
}

TEST(Hazards, EveryUprobeProgramHasTheTailCallThatKeepsItsStackOnTheThread) {
    const std::unique_ptr<heaptap_bpf, void (*)(heaptap_bpf*)> skeleton(heaptap_bpf__open(), heaptap_bpf__destroy);
    ASSERT_TRUE(skeleton);
    int checked = 0;
    bpf_program* program = nullptr;
    bpf_object__for_each_program(program, skeleton->obj) {
        if (!std::string_view(bpf_program__section_name(program)).starts_with("u")) continue;
        const auto is_tail_call = [](const bpf_insn& each) {
            return each.code == (BPF_JMP | BPF_CALL) && each.src_reg == 0 && each.imm == BPF_FUNC_tail_call;
        };
        const bpf_insn* code = bpf_program__insns(program);
        EXPECT_TRUE(std::any_of(code, code + bpf_program__insn_cnt(program), is_tail_call))
            << bpf_program__name(program);
        checked++;
    }
    EXPECT_EQ(checked, 3);

    // These belong to programs that cannot preempt themselves.
    std::vector<std::string> per_cpu;
    bpf_map* map = nullptr;
    bpf_object__for_each_map(map, skeleton->obj) {
        if (std::string(libbpf_bpf_map_type_str(bpf_map__type(map))).find("percpu") != std::string::npos)
            per_cpu.emplace_back(bpf_map__name(map));
    }
    EXPECT_THAT(per_cpu,
                testing::UnorderedElementsAre("cpu_notes", "exec_scratch", "kernel_scratch", "per_cpu_marker"));
}

// In the guests, which preempt the kernel anywhere, these threads interrupt one another's walks.
TEST(Hazards, ThreadsThatShareACpuKeepTheirOwnStacks) {
    constexpr Bytes kThreads = 16;
    constexpr Bytes kEach = 1000;
    Puppet target({"taskset", "-c", "0", program_path("puppet")});
    Attached attached(target, {"--exact"});
    target.ask("crowd 16 1000");
    const Snapshot snapshot = attached.stop().snapshot;

    std::map<Bytes, Bytes> allocations_by_size;
    for (const Site* site : sites_holding(snapshot, "descend")) {
        const Bytes size = site->allocated_bytes / site->allocations;
        EXPECT_EQ(site->allocated_bytes, size * site->allocations);
        EXPECT_EQ(std::ranges::count(functions_in(snapshot, site->stack), "descend"), 4 * (size - 1) + 1);
        allocations_by_size[size] += site->allocations;
    }
    for (Bytes size = 1; size <= kThreads; size++) EXPECT_EQ(allocations_by_size[size], kEach) << size;
}

// Two processes share the breakpoints of one library, and so each other's links.
TEST(Hazards, AnotherTracedProcessDoesNotMakeAnExceptionFatal) {
    Puppet neighbour({"env", "LD_PRELOAD=libjemalloc.so.2", program_path("puppet")});
    Attached attached(neighbour, {"--exact"});
    EXPECT_EQ(trace({}, {"env", "LD_PRELOAD=libjemalloc.so.2", program_path("case_bad_alloc")}).status, 0);
    attached.stop();
}

void expect_known_counts_with(const char* setting) {
    const Snapshot entries = trace_with(setting, {program_path("case_entry_points")});
    EXPECT_EQ(sum_over(entries, "by_calloc"), (Counts{1, 1000, 1, 1000}));
    EXPECT_EQ(sum_over(entries, "by_posix_memalign"), (Counts{101, 100'072, 101, 100'072}));
    EXPECT_EQ(sum_over(entries, "by_aligned"), (Counts{4, 6264, 4, 6264}));
    EXPECT_EQ(sum_over(entries, "by_reallocarray"), (Counts{2, 900, 1, 600}));
    EXPECT_EQ(sum_over(entries, "by_strdup"), (Counts{1, 6, 1, 6}));
    EXPECT_EQ(sum_over(entries, "by_large"), (Counts{1, 64 * kMib, 1, 64 * kMib}));
    EXPECT_EQ(sum_over(entries, "by_zero"), (Counts{1, 0, 1, 0}));

    const Snapshot reallocs = trace_with(setting, {program_path("case_realloc")});
    EXPECT_EQ(sum_over(reallocs, "doubling"), (Counts{17, 2'097'136, 1, kMib}));
    EXPECT_EQ(sum_over(reallocs, "shrinking"), (Counts{2, 4106, 1, 10}));
    EXPECT_EQ(sum_over(reallocs, "to_zero"), (Counts{1, 500, 0, 0}));
    EXPECT_EQ(sum_over(reallocs, "failing"), (Counts{1, 1000, 1, 1000}));
}

TEST(OlderMechanisms, PerfEvents) { expect_known_counts_with("HEAPTAP_PROBES=perf"); }
TEST(OlderMechanisms, MultiLinks) { expect_known_counts_with("HEAPTAP_PROBES=multi"); }

// The neighbour's return probes fire in the traced program too.
TEST(OlderMechanisms, NoReturnProbes) {
    Puppet neighbour;
    Attached attached(neighbour, {"--exact"});
    expect_known_counts_with("HEAPTAP_NO_RETURN_PROBES=1");
    attached.stop();
}

}  // namespace
}  // namespace heaptap::test
