// A simulated service, seen for 20 ms of every second.
#include <gtest/gtest.h>

#include <map>
#include <random>

#include "ledger/heap_ledger.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;

constexpr Instant kFirstOpening{1h};
constexpr std::uint64_t kSize = 1000;
constexpr int kBlocksPerTick = 10;  // of each site, in a millisecond
constexpr double kRate = kSize * kBlocksPerTick * 1000;

enum Stacks : std::uint64_t { kLeak = 2, kWrittenLeak = 4, kCache = 6, kUniformCache = 8, kPile = 10 };

class Service {
  public:
    void run(int length_seconds) {
        for (int second = 0; second < length_seconds; second++) {
            const Instant opened = time_;
            pass(20, true);
            ledger_.close_window(time_, {.cohort_start = opened, .cohort_length = 20ms, .window_length = 20ms});
            inspect();
            const int gap = std::uniform_int_distribution(700, 1260)(random_);
            pass(gap, false);
            ledger_.extend_gap(time_, std::chrono::milliseconds(gap));
            ledger_.open_window();
            inspect();
        }
    }

    Site site(std::uint64_t stack) {
        for (const auto& [id, each] : ledger_.sites(true)) {
            if (id == stacks_.site_of(StackId{stack})) return each;
        }
        return {};
    }
    [[nodiscard]] double age() const { return seconds(time_ - kFirstOpening); }

  private:
    static constexpr std::uint64_t kCacheEntries = 20'000;  // two seconds' worth

    void pass(int ticks, bool watched) {
        for (int tick = 0; tick < ticks; tick++, time_ += 1ms) {
            for (int block = 0; block < kBlocksPerTick; block++, serial_++) {
                if (!watched) continue;
                allocate(kLeak, serial_);
                allocate(kWrittenLeak, serial_);
                if (age() > 5 && age() < 15) allocate(kPile, serial_);
                allocate(kCache, serial_ % kCacheEntries);
                allocate(kUniformCache, serial_ % kCacheEntries);
            }
        }
    }

    void allocate(std::uint64_t stack, std::uint64_t place) {
        const std::uint64_t address = stack << 32 | place;
        if (const auto earlier = seen_.find(address); earlier != seen_.end()) ledger_.free(time_, earlier->second);
        const auto born = static_cast<std::uint64_t>(time_.time_since_epoch().count());
        ledger_.allocate(time_,
                         seen_[address] = {.address = address, .entry = {.stack = stack, .size = kSize, .born = born}});
    }

    void inspect() {
        const auto look = [this](const TrackedBlock& block) {
            Inspection inspection{.verdict = Inspection::Verdict::Allocated, .fingerprint = {1}};
            const auto generation =
                static_cast<std::uint16_t>(1 + (serial_ - 1 - (block.address & 0xffffffff)) / kCacheEntries);
            if (block.entry.stack == kCache) inspection.fingerprint = {generation};
            if (block.entry.stack == kWrittenLeak) inspection.fingerprint = {static_cast<std::uint16_t>(serial_ | 1)};
            if (block.entry.stack == kPile && age() > 15) inspection.verdict = Inspection::Verdict::Freed;
            return inspection;
        };
        for (const TrackedBlock& dead : ledger_.inspect(look, Survivors::Scope::Due)) seen_.erase(dead.address);
    }

    Instant time_ = kFirstOpening;
    std::uint64_t serial_ = 0;
    std::minstd_rand random_{1};
    std::map<std::uint64_t, TrackedBlock> seen_;
    StackTable stacks_{100};
    TimelineRecorder timeline_{kFirstOpening, 10ms, 64};
    HeapLedger ledger_{kFirstOpening, stacks_, timeline_, true};
};

TEST(Windows, LeaksGrowAtTheirRateAndNothingElseDoes) {
    Service service;
    service.run(60);
    for (const std::uint64_t leak : {kLeak, kWrittenLeak}) {
        EXPECT_NEAR(service.site(leak).growth_bytes_per_second.value(), kRate, kRate * 0.15) << leak;
        EXPECT_NEAR(service.site(leak).live_bytes, kRate * service.age(), kRate * service.age() * 0.15) << leak;
    }
    for (const std::uint64_t steady : {kCache, kUniformCache, kPile}) {
        EXPECT_LT(std::abs(service.site(steady).growth_bytes_per_second.value()), kRate * 0.1) << steady;
        EXPECT_LT(service.site(steady).live_bytes, kRate * 4) << steady;
    }
    EXPECT_EQ(service.site(kPile).live_bytes, 0U);
    EXPECT_NEAR(service.site(kCache).allocated_bytes, kRate * service.age(), kRate * 0.01);
    EXPECT_EQ(service.site(kLeak).bytes_at_peak, std::nullopt);
}

TEST(Windows, OneLargeBlockIsNotMultiplied) {
    Survivors survivors;
    survivors.add(SiteId{1}, {.address = 16, .entry = {.size = 1 << 30, .born = 1}});
    for (int window = 0; window < 3; window++) {
        survivors.close_window({}, 20ms);
        survivors.extend_gap(1s, 50);
        survivors.inspect([](const TrackedBlock&) { return Inspection{Inspection::Verdict::Allocated}; },
                          Survivors::Scope::All);
    }
    EXPECT_EQ(survivors.estimate().at(SiteId{1}).live.bytes, 1 << 30);
}

TEST(Windows, AnAddressThatChangedHandsAndCameToRestIsNotLive) {
    Survivors survivors;
    for (std::uint64_t address = 1; address <= 1000; address++) {
        survivors.add(SiteId{1}, {.address = address, .entry = {.size = 100, .born = 1}});
    }
    for (int window = 1; window < 20; window++) {
        survivors.close_window({}, 20ms);
        survivors.extend_gap(1s, 50);
        const Inspection tenant{Inspection::Verdict::Allocated, {static_cast<std::uint16_t>(std::min(window, 6))}};
        survivors.inspect([&](const TrackedBlock&) { return tenant; }, Survivors::Scope::All);
    }
    EXPECT_EQ(survivors.estimate().at(SiteId{1}).live.bytes, 0);
}

TEST(Windows, ABlockThatCannotBeInspectedIsOfUnknownFate) {
    Survivors survivors;
    survivors.add(SiteId{1}, {.address = 16, .entry = {.size = 100, .born = 1}});
    survivors.close_window({}, 20ms);
    survivors.inspect([](const TrackedBlock&) { return Inspection{}; }, Survivors::Scope::All);
    EXPECT_EQ(survivors.estimate().at(SiteId{1}).live.bytes, 0);
    EXPECT_EQ(survivors.estimate().at(SiteId{1}).unknown_bytes, 100);
}

}  // namespace
}  // namespace heaptap
