#include <fmt/core.h>
#include <sys/resource.h>

#include <atomic>
#include <csignal>

#include "estate.h"
#include "heap/looks/census_client.h"
#include "heap/looks/looker.h"
#include "heap/looks/ptrace_rules.h"
#include "support/process_tree.h"

namespace heaptap::test {
namespace {

using looks::CensusClient;
using Cause = looks::LookError::Cause;

/// The running child of `parent` that has this name, or 0.
Pid child_called(Pid parent, const std::string& name) {
    for (const Pid child : list_children(parent)) {
        const bool runs = read_status(child).value_or(ProcessStatus()).has_memory;
        if (runs && read_file_start(proc_path(child, "comm")) == name + '\n') return child;
    }
    return {};
}

Pid walker() { return child_called(child_called(Pid{getpid()}, "heaptap-census"), "heaptap-walker"); }

bool helper_ends() {
    return eventually([] { return child_called(Pid{getpid()}, "heaptap-census") == Pid{}; });
}

std::optional<Cause> failure_of(CensusClient& client, const looks::LookOptions& options = {}) {
    try {
        client.look(options);
        return std::nullopt;
    } catch (const looks::LookError& error) {
        return error.cause();
    }
}

TEST(CensusClient, AListThatGrowsAtItsFrontMeanwhileIsHeldByItsHead) {
    for (const auto& [is_in_heap, holder] : {std::pair(0, "plant"), std::pair(1, "branch")}) {
        Estate estate;
        estate.ask(fmt::format("keep_sensing {}", is_in_heap));
        const Finding first = census_of({estate.pid_text()}).findings.at(0);
        EXPECT_THAT(first.held_by.value().at(0), testing::StartsWith(holder));
        EXPECT_GE(first.blocks, 300'000U);
    }
}

TEST(CensusClient, LooksShareOneHelperAndItsKeys) {
    ASSERT_TRUE(helper_ends());
    Estate estate;
    const std::uint64_t sparse = estate.number("sparse 64");
    {
        CensusClient client({.pid = estate.id()});
        const auto orders = [](const looks::Look& look) {
            return look.result.groups.at(
                std::ranges::find(look.result.groups, BlockName::of_type("shop::Order"), &census::Group::name) -
                look.result.groups.begin());
        };
        const census::Group before = orders(client.look({}));
        const Pid first = walker();
        estate.ask("order 500");
        const looks::Look later = client.look({.depth = census::Depth::Types, .witnesses = {sparse, 4096}});
        EXPECT_EQ(orders(later).key, before.key);
        EXPECT_EQ(orders(later).amount.bytes - before.amount.bytes, 500 * kOrderBytes);
        EXPECT_EQ(later.result.witnesses.at(0).state, census::Location::State::OutsideHeap);
        EXPECT_EQ(later.result.witnesses.at(1).state, census::Location::State::Unmapped);
        EXPECT_EQ(walker(), first);
    }
    EXPECT_TRUE(helper_ends());
}

TEST(CensusClient, ProcessesOfOneProgramShareAHelperThatOutlastsAnyOfThem) {
    ASSERT_TRUE(helper_ends());
    Estate first;
    Estate second;
    second.ask("order 500");
    Child other({"cat"});
    looks::HelperPool pool;
    CensusClient of_first({.pid = first.id()}, &pool);
    CensusClient of_second({.pid = second.id()}, &pool);
    const auto blocks = [](const looks::Look& look) { return look.result.heaps.at(0).used.blocks; };
    const std::uint64_t first_blocks = blocks(of_first.look({}));
    EXPECT_GE(blocks(of_second.look({})), first_blocks + 500);
    EXPECT_EQ(blocks(of_first.look({})), first_blocks);
    EXPECT_EQ(pool.size(), 1);

    first.finish();
    EXPECT_EQ(failure_of(of_first), Cause::Gone);
    EXPECT_FALSE(of_second.look({}).is_first_of_helper);
    CensusClient of_other({.pid = Pid{other.pid()}}, &pool);
    of_other.look({});
    EXPECT_EQ(pool.size(), 2);
}

TEST(CensusClient, OnlyAProcessThatMapsMemoryPaysForALookAndNoMoreThanItsAllowance) {
    Child mapping({program_path("crowded"), "maps", "2000000"});
    Child calm({program_path("crowded"), "blocks", "2000000"});
    mapping.read_line();
    calm.read_line();
    const auto cost_of = [](const Child& child, const looks::LookOptions& options) {
        const looks::Look look = CensusClient({.pid = Pid{child.pid()}}).look(options);
        return std::pair(seconds(look.lock_use.cost()), static_cast<double>(look.elapsed_ms) / 1000);
    };
    const double unpaced = cost_of(mapping, {}).first;
    EXPECT_GT(unpaced, 2 * cost_of(calm, {}).first);
    const double rate = unpaced / 3;
    const auto [paced, length] = cost_of(mapping, {.allowance = LookAllowance{0, rate}});
    EXPECT_LT(paced, 1.5 * rate * length);
}

TEST(CensusClient, TheWalkerHasNoRightsAndDiesFirst) {
    ASSERT_TRUE(helper_ends());
    const Estate estate;
    CensusClient client({.pid = estate.id(), .memory_limit = 100 << 20});
    client.look({});
    EXPECT_THAT(
        read_text(proc_path(walker(), "status")),
        AllOf(HasSubstr("Uid:\t65534\t65534"), HasSubstr("Seccomp:\t2"), HasSubstr("CapEff:\t0000000000000000")));
    EXPECT_EQ(read_text(proc_path(walker(), "oom_score_adj")), "1000\n");
    EXPECT_THAT(read_text(proc_path(walker(), "limits")), ContainsRegex("Max data size +6[4-9][0-9]{7} "));
}

TEST(CensusClient, SaysWhenTheProcessHasEndedOrExeced) {
    for (const bool execs : {false, true}) {
        Estate estate;
        CensusClient client({.pid = estate.id()});
        EXPECT_EQ(failure_of(client), std::nullopt);
        execs ? void(estate.ask("exec 0")) : void(estate.finish());
        EXPECT_EQ(failure_of(client), Cause::Gone);
        EXPECT_EQ(failure_of(client), Cause::Gone);
    }
}

TEST(CensusClient, SaysWhenTheProcessEndsDuringALook) {
    ASSERT_TRUE(helper_ends());
    Estate estate;
    CensusClient client({.pid = estate.id()});
    client.look({.depth = census::Depth::Sizes});
    // The walker announces its start, and then waits for the opener.
    const Pid opener = child_called(Pid{getpid()}, "heaptap-census");
    ASSERT_NE(opener, Pid{});
    kill(raw(opener), SIGSTOP);
    const auto end_it = [&](std::string_view /*stage*/, double /*share*/) {
        if (estate.running()) estate.finish();
        kill(raw(opener), SIGCONT);
    };
    EXPECT_EQ(failure_of(client, {.progress = end_it}), Cause::Gone);
}

TEST(CensusClient, AStuckOrKilledHelperHoldsNobodyUp) {
    const Estate estate;
    for (const Cause cause : {Cause::TimedOut, Cause::Cancelled, Cause::Failed}) {
        ASSERT_TRUE(helper_ends());
        CensusClient client({.pid = estate.id()});
        client.look({.depth = census::Depth::Sizes});
        ASSERT_NE(walker(), Pid{});
        kill(raw(walker()), cause == Cause::Failed ? SIGKILL : SIGSTOP);
        if (cause == Cause::Cancelled) client.cancel();
        EXPECT_EQ(failure_of(client, {.time_limit = cause == Cause::TimedOut ? Duration(1) : patience()}), cause);
    }
    EXPECT_TRUE(helper_ends());
}

TEST(CensusClient, RefusesAnAnswerThatIsOutOfBounds) {
    const Estate estate;
    const looks::Look sound = CensusClient({.pid = estate.id()}).look({});
    ASSERT_TRUE(is_sound(sound, 0));
    EXPECT_FALSE(is_sound(sound, 1));
    const std::vector<void (*)(looks::Look&)> forgeries{
        [](looks::Look& look) { look.result.holders.at(0).parent = 0; },
        [](looks::Look& look) { look.result.groups.at(0).heap = 9; },
        [](looks::Look& look) { look.result.findings.at(0).kind = MemoryKind{200}; },
        [](looks::Look& look) { look.result.findings.at(0).bytes = UINT64_MAX; },
        [](looks::Look& look) { look.result.findings.at(0).place.resize(1 << 20); },
        [](looks::Look& look) { look.result.groups.at(0).name.by = BlockName::By{9}; },
    };
    for (const auto forge : forgeries) {
        looks::Look look = sound;
        forge(look);
        EXPECT_FALSE(is_sound(look, 0));
    }
}

TEST(PtraceRules, EachRefusalNamesItsCure) {
    using looks::why_forbidden;
    EXPECT_THAT(why_forbidden({.is_same_user = true, .yama_scope = 1}), HasSubstr("sysctl kernel.yama.ptrace_scope=0"));
    EXPECT_THAT(why_forbidden({.is_root = true, .has_capability = true, .yama_scope = 3}),
                HasSubstr("until the next boot"));
    EXPECT_THAT(why_forbidden({.is_root = true, .yama_scope = 1}), HasSubstr("--cap-add SYS_PTRACE"));
    EXPECT_THAT(why_forbidden({.is_same_user = false, .yama_scope = 1}), HasSubstr("another user"));
}

struct LookCounter : LookClient {
    explicit LookCounter(Pid target) : pid(target) {}

    std::vector<LookWish> look_wishes() override { return {{.pid = pid, .wants_graph = true}}; }
    std::vector<Witness> witnesses_for(std::uint32_t /*id*/) override { return {}; }
    void take_look(std::uint32_t /*id*/, const SampledLook& /*sampled*/) override { looks++; }
    void take_failure(std::uint32_t /*id*/, const std::string& reason, bool /*for_good*/) override {
        ADD_FAILURE() << reason;
    }

    Pid pid;
    std::atomic<int> looks = 0;
};

TEST(Looker, ResumesAfterItsLastLooksWithTheSameHelper) {
    const Estate estate;
    LookCounter counter(estate.id());
    Looker looker(counter, {});
    ASSERT_TRUE(looker.finish(patience()));
    const Pid first_walker = walker();
    ASSERT_NE(first_walker, Pid{});

    const int looks_before = counter.looks;
    looker.resume();
    EXPECT_TRUE(eventually([&] { return counter.looks > looks_before + 2; }));
    ASSERT_TRUE(looker.finish(patience()));
    EXPECT_EQ(walker(), first_walker);

    looker.cancel();
    EXPECT_TRUE(helper_ends());
}

}  // namespace
}  // namespace heaptap::test
