// What each course of memory is called.
#include <gmock/gmock.h>

#include "report/text/explain_report.h"
#include "service.h"

namespace heaptap::test {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;

constexpr Bytes kMebibyte = 1 << 20;

/// A service with one finding outside its blocks, which `describe` gives for each time.
struct Verdict : testing::Test {
    void watch(const std::function<void(double, census::Finding&, SampledLook&)>& describe) {
        double time = 0;
        service.edit_look = [&](SampledLook& sampled) {
            census::Finding found{
                .key = census::Key{50}, .kind = MemoryKind::Mapping, .count = 1, .place = "anonymous memory"};
            describe(time, found, sampled);
            sampled.look.result.findings.push_back(found);
        };
        service.run(30s, [&](double now) { time = now; });
    }
    static void fill(census::Finding& found, double bytes, Bytes size) {
        found.bytes = static_cast<Bytes>(bytes);
        found.charge = {.bytes = found.bytes,
                        .mapped_bytes = size,
                        .touched_bytes = found.bytes,
                        .regions = {{4096, size, found.bytes}}};
    }
    [[nodiscard]] std::optional<GrowthVerdict> verdict() const { return service.explained().verdict; }
    /// On one line.
    [[nodiscard]] std::string text() const {
        const Snapshot snapshot = service.conclusion();
        std::string words;
        for (const Paragraph& paragraph : explanation_paragraphs(snapshot, explanation_of(snapshot), 10))
            words += paragraph.text + ' ';
        return words;
    }
    /// Blocks that are freed, or allocated, until there are as many as `wanted`.
    void resize(std::vector<std::uint64_t>& blocks, double wanted, std::uint64_t size = kSize) {
        while (static_cast<double>(blocks.size()) < wanted) blocks.push_back(service.allocate(kCache, size, 7));
        for (; static_cast<double>(blocks.size()) > wanted + 1; blocks.pop_back()) service.free(blocks.back());
    }

    Service service;
    std::vector<std::uint64_t> pile;
};

TEST_F(Verdict, AFewSecondsAreTooFew) {
    service.run(2s, [&](double /*time*/) { service.allocate(kLeak, kSize); });
    EXPECT_THAT(text(), HasSubstr("undecided. It is too early"));
    EXPECT_EQ(service.explained().findings.at(0).growth_bytes_per_second, std::nullopt);
}

TEST_F(Verdict, OneStepIsNeitherGrowthNorSteady) {
    service.run(20s, [&](double time) { resize(pile, time < 10 ? 0 : 20, kMebibyte); });
    EXPECT_EQ(verdict(), GrowthVerdict::Undecided);
    EXPECT_EQ(service.explained().provisional, true);
}

TEST_F(Verdict, SteadyStatesALeakThatCouldReallyHide) {
    for (const double leak : {0.0, 3e3, 10e3, 30e3, 100e3}) {
        for (const double swing : {0.0, 100.0, 1000.0}) {
            service = {};
            pile.clear();
            service.run(30s,
                        [&](double time) { resize(pile, swing * std::fmod(time / 2.3, 1) + leak * time / kSize); });
            const Process process = service.explained();
            EXPECT_TRUE(leak > 0 || swing == 1000 || process.verdict == GrowthVerdict::Steady) << swing;
            EXPECT_GE(process.hidden_growth_bytes_per_second.value_or(leak), leak) << swing;
            EXPECT_EQ(process.hidden_growth_bytes_per_second.has_value(), process.verdict == GrowthVerdict::Steady);
        }
    }
}

TEST_F(Verdict, ADrainingQueueDoesNotHideAHeldLeak) {
    service.run(30s, [&](double time) {
        resize(pile, 7000 - 200 * time, kSize / 2);
        service.allocate(kLeak, kSize, 8);
    });
    EXPECT_THAT(text(), AllOf(HasSubstr("undecided"), HasSubstr("KiB/s, while others are freed as fast")));
}

TEST_F(Verdict, NothingOffsetsLostBlocks) {
    service.run(30s, [&](double time) {
        resize(pile, 7000 - 200 * time);
        service.allocate(kLeak, kSize);
    });
    EXPECT_EQ(verdict(), GrowthVerdict::Growing);
    EXPECT_NEAR(service.explained().findings.at(0).growth_bytes_per_second.value(), kRate, kRate / 20);
}

TEST_F(Verdict, ARiseThatStaysBelowAnEarlierPeakMayBeACycle) {
    service.age = 9h;
    service.below_peak_bytes = 500 * kMebibyte;
    service.run(30s, [&](double time) { resize(pile, 200 * time); });
    EXPECT_THAT(text(), AllOf(HasSubstr("undecided"), HasSubstr("may be a cycle")));
}

TEST_F(Verdict, BelowAnEarlierPeakOnlyWhatHasGrownForMostOfItsLifeIsGrowth) {
    for (const auto& [age, expected] : {std::pair<Duration, GrowthVerdict>(1min, GrowthVerdict::Growing),
                                        std::pair<Duration, GrowthVerdict>(9h, GrowthVerdict::Undecided)}) {
        service = {};
        pile.clear();
        service.age = age;
        service.below_peak_bytes = 500 * kMebibyte;
        service.ticks_between_graphs = 400;
        service.run(120s, [&](double time) { resize(pile, 2 * (60 + time), 100'000); });
        EXPECT_EQ(verdict(), expected);
    }
}

TEST_F(Verdict, ASlowingRateIsSaidToBe) {
    service.run(30s, [&](double time) { resize(pile, 30'000 * (1 - std::exp(-time / 40))); });
    EXPECT_THAT(text(), AllOf(HasSubstr("is growing"), HasSubstr("slowing"), Not(HasSubstr("an hour"))));
    EXPECT_EQ(service.explained().provisional, true);
}

TEST_F(Verdict, APoolThatWarmsIsFillingUnlessALimitComesFirst) {
    watch([](double time, census::Finding& found, SampledLook&) { fill(found, 8e6 + 1e6 * time, 128 * kMebibyte); });
    EXPECT_EQ(verdict(), GrowthVerdict::Filling);
    EXPECT_EQ(service.explained().findings.at(0).ceiling_bytes, 128 * kMebibyte);
    EXPECT_THAT(text(),
                AllOf(HasSubstr("ceiling of 128 MiB, which it reaches in about 97 s"), Not(HasSubstr("an hour"))));
    service.memory_limit = {"/tight", 100 * kMebibyte, 40 * kMebibyte};
    EXPECT_EQ(verdict(), GrowthVerdict::Growing);
}

TEST_F(Verdict, AMappingThatGrowsItselfHasNoCeiling) {
    watch([](double time, census::Finding& found, SampledLook&) {
        fill(found, 1e6 * time, (static_cast<Bytes>(time) / 4 + 8) * 4'000'000);
    });
    EXPECT_EQ(verdict(), GrowthVerdict::Growing);
}

TEST_F(Verdict, PagesThatTheKernelMayTakeBackAreNoGrowth) {
    watch([](double time, census::Finding& found, SampledLook& sampled) {
        found.charge.lazy_bytes = found.bytes = static_cast<Bytes>(1e6 * time) + 1;
        sampled.look.result.findings.push_back({census::Key{51}, MemoryKind::Files, found.bytes, 1, {}, "/data/index"});
    });
    EXPECT_THAT(text(), AllOf(HasSubstr("is steady"), HasSubstr("MADV_FREE")));
}

TEST_F(Verdict, HugePagesThatNoFaultMadeAreBlamedOnTheKernel) {
    watch([](double time, census::Finding& found, SampledLook& sampled) {
        fill(found, 1e8 + 2e6 * time, 1024 * kMebibyte);
        sampled.look.result.pages.huge_bytes = found.bytes;
    });
    EXPECT_THAT(text(), HasSubstr("khugepaged"));
}

TEST_F(Verdict, PageTablesGrowOnlyBeyondWhatResidentMemoryNeeds) {
    for (const bool is_dense : {true, false}) {
        service = {};
        watch([&](double time, census::Finding& found, SampledLook& sampled) {
            found = {.key = found.key, .kind = MemoryKind::Kernel, .place = uses::kPageTables};
            found.charge.bytes = found.bytes = static_cast<Bytes>(1e6 + 2e5 * time);
            sampled.look.result.resident.files = is_dense ? 512 * found.bytes : 0;
        });
        EXPECT_NEAR(service.explained().findings.at(0).growth_bytes_per_second.value(), is_dense ? 0 : 2e5, 4e3);
    }
}

TEST_F(Verdict, SharedMemoryThatAnotherProcessFillsIsSteady) {
    watch([](double time, census::Finding& found, SampledLook&) {
        found.kind = MemoryKind::Shared;
        fill(found, 1e6 * time + 1, 128 * kMebibyte);
        found.charge.touched_bytes = 4096;
    });
    EXPECT_THAT(text(), AllOf(HasSubstr("is steady"), HasSubstr("another process fills it")));
}

TEST_F(Verdict, CopiesAreTheGrowthOfWhoeverWrites) {
    for (const bool writes : {true, false}) {
        service = {};
        watch([&](double time, census::Finding& found, SampledLook& sampled) {
            found.bytes = 1;
            const auto pages = static_cast<Bytes>(100 * time);
            sampled.look.result.pages.inherited_bytes = 500 * kMebibyte - pages * system_page_bytes();
            sampled.look.subject.page_faults = writes ? pages : 0;
        });
        EXPECT_EQ(verdict(), writes ? GrowthVerdict::Filling : GrowthVerdict::Steady);
        EXPECT_EQ(text().find("copy-on-write") != std::string::npos, writes);
    }
}

TEST_F(Verdict, ACollectedHeapIsNotJudgedByItsPages) {
    for (const double rate : {0.0, 5e6}) {
        service = {};
        watch([&](double time, census::Finding& found, SampledLook& sampled) {
            found = {.key = found.key, .kind = MemoryKind::Runtime, .place = "Java heap", .follows_collector = true};
            fill(found, 1e8 + rate * time, 1024 * kMebibyte);
            sampled.look.result.has_unread_runtime = true;
            sampled.look.result.collected_heap = found.place;
        });
        EXPECT_THAT(text(), AllOf(HasSubstr("undecided. heaptap cannot read the objects in its Java heap"),
                                  HasSubstr("jstat")));
        EXPECT_EQ(service.explained().findings.at(0).growth_bytes_per_second, std::nullopt);
        EXPECT_EQ(service.explained().provisional, false);
    }
}

struct Garbage : Verdict {
    /// Garbage of 1 MB/s, which is collected every `period` seconds.
    void collect(double period, Duration length, bool leaks) {
        service.edit_look = [](SampledLook& sampled) {
            for (census::Finding& found : sampled.look.result.findings) {
                if (found.key == census::Key{107}) found.root = {.place = census::Root::Place::Collector};
            }
        };
        service.run(length, [&](double time) {
            resize(pile, 10 * std::fmod(time, period), 100'000);
            if (leaks) service.allocate(kLeak, kSize, 8);
        });
    }
};

TEST_F(Garbage, ThatHasNotMetAFullCollectionIsNoGrowth) {
    collect(35, 30s, false);
    EXPECT_THAT(text(), HasSubstr("undecided. Objects that only Python's garbage collector still has"));
    EXPECT_EQ(service.explained().provisional, true);
}

TEST_F(Garbage, ThatNoCollectionFreesIsGrowth) {
    service.ticks_between_graphs = 400;
    collect(1000, 120s, false);
    EXPECT_EQ(verdict(), GrowthVerdict::Growing);
    EXPECT_NEAR(service.explained().findings.at(0).growth_bytes_per_second.value(), 1e6, 5e4);
}

TEST_F(Garbage, DoesNotHideALeak) {
    collect(13, 30s, true);
    EXPECT_EQ(verdict(), GrowthVerdict::Growing);
    EXPECT_NEAR(service.explained().findings.at(0).growth_bytes_per_second.value(), kRate, kRate / 20);
}

TEST_F(Garbage, DoesNotMakeALeakOfARiseBelowAnEarlierPeak) {
    service.age = 9h;
    service.below_peak_bytes = 500 * kMebibyte;
    collect(13, 30s, true);
    EXPECT_THAT(text(), AllOf(HasSubstr("undecided"), HasSubstr("may be a cycle")));
}

TEST_F(Verdict, ALookThatSkippedTheDescriptorsIsNoReadingOfThem) {
    watch([](double time, census::Finding& found, SampledLook& sampled) {
        const auto readings = static_cast<Bytes>(time / 4);
        sampled.look.holdings_read = readings + 1;
        found = {
            .key = found.key, .kind = MemoryKind::Kernel, .bytes = readings * 4'000'000 + 1, .place = uses::kPipes};
        found.charge.bytes = found.bytes;
    });
    const Finding pipes = service.explained().findings.at(0);
    EXPECT_EQ(pipes.history.size(), 8U);
    EXPECT_NEAR(pipes.growth_bytes_per_second.value(), 1e6, 2e4);
}

TEST_F(Verdict, AFailedLookIsForgottenOnceOneSucceeds) {
    service.recorder.note_failure("its helper was killed");
    EXPECT_THAT(text(), HasSubstr("could not be read: its helper was killed"));
    service.run(10s, [](double /*time*/) {});
    EXPECT_THAT(text(), AllOf(HasSubstr("is steady"), Not(HasSubstr("killed"))));
}

}  // namespace
}  // namespace heaptap::test
