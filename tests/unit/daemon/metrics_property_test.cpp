// Random histories under tight caps, held against sums that the test keeps itself.
#include <gtest/gtest.h>

#include <random>
#include <utility>

#include "base/text.h"
#include "fake_host.h"

namespace heaptap::test {
namespace {

using namespace std::chrono_literals;

constexpr MetricLimits kTight{.processes = 3, .groups = 4, .functions = 1, .all_functions = 2, .expiry = 60s};

class MetricsHistory : public testing::TestWithParam<unsigned> {
  protected:
    std::size_t below(std::size_t bound) { return random_() % bound; }

    std::string any_name() {
        const std::vector<std::string> names{"a",
                                             "b",
                                             "c",
                                             "d",
                                             "e",
                                             "f",
                                             "[other]",
                                             "\"\\\n",
                                             "\xff",
                                             "\\xff",
                                             std::string(400, 'x') + "1" + std::string(400, 'x'),
                                             std::string(400, 'x') + "2" + std::string(400, 'x')};
        return names[below(names.size())];
    }

    void act() {
        if (host_.running().size() < 2) host_.trace(host_.start(any_name(), below(1000)));
        Process& process = host_.running()[below(host_.running().size())];
        const std::size_t choice = below(20);
        if (choice < 2) {
            host_.trace(host_.start(any_name(), below(1000)));
        } else if (choice < 4) {
            host_.end(process);
        } else if (choice == 4) {
            process.comm = any_name();
        } else if (choice == 5 && process.tracing) {
            process.tracing = false;
        } else if (choice == 5) {
            check();  // as the daemon collects before it starts a trace
            host_.trace(process);
        } else if (process.tracing) {
            const Bytes bytes = 1 + below(1000);
            host_.allocate(process, any_name(), bytes, below(2) * bytes).growth_bytes_per_second = below(5);
            allocated_ += static_cast<double>(bytes);
        }
    }

    /// Over the series of a group, or of all groups. One that is new has risen from zero.
    double increase(const Scrape& scrape, const std::string& metric, const LabelSet& group = {}) {
        double sum = 0;
        for (const auto& [labels, value] : scrape.find(metric, group)) {
            const double rise = value - previous_.sum(metric, labels);
            EXPECT_GE(rise, 0) << metric << " fell";
            sum += rise;
        }
        return sum;
    }

    void check_sums(const Scrape& scrape) {
        double rss = 0;
        double live = 0;
        for (const Process& process : host_.running()) {
            rss += static_cast<double>(*process.rss_bytes);
            live += process.tracing ? static_cast<double>(process.heap->live_bytes) : 0;
        }
        EXPECT_EQ(scrape.sum("heaptap_process_resident_bytes"), rss);
        EXPECT_EQ(scrape.sum("heaptap_heap_live_bytes"), live);
        EXPECT_EQ(increase(scrape, "heaptap_heap_allocated_bytes_total"), std::exchange(allocated_, 0));

        for (const auto& series : scrape.find("heaptap_heap_traced_processes")) {
            const LabelSet& group = series.first;
            for (const std::string figure : {"live_bytes", "growth_bytes_per_second"}) {
                EXPECT_EQ(scrape.sum("heaptap_callsite_" + figure, group), scrape.sum("heaptap_heap_" + figure, group));
            }
            for (const std::string figure : {"allocated_bytes_total", "allocations_total"}) {
                EXPECT_EQ(increase(scrape, "heaptap_callsite_" + figure, group),
                          increase(scrape, "heaptap_heap_" + figure, group));
            }
        }
    }

    void check() {
        const std::string text = host_.text();
        EXPECT_EQ(valid_utf8(text), text);
        const Scrape scrape(text);
        check_sums(scrape);
        const std::size_t groups = kTight.groups + 1;
        EXPECT_LE(scrape.find("heaptap_process_resident_bytes").size(), kTight.processes + groups);
        EXPECT_LE(scrape.find("heaptap_exited_max_resident_bytes").size(), groups);
        EXPECT_LE(scrape.find("heaptap_heap_allocations_total").size(), groups);
        EXPECT_LE(scrape.find("heaptap_callsite_allocations_total").size(), 4 * kTight.all_functions + groups);
        EXPECT_LE(scrape.find("heaptap_callsite_live_bytes").size(), 7 * kTight.all_functions + groups);
        previous_ = scrape;
    }

    FakeHost& host() { return host_; }

  private:
    std::mt19937 random_{GetParam()};
    FakeHost host_{kTight};
    Scrape previous_;
    double allocated_ = 0;  // since the previous scrape
};

TEST_P(MetricsHistory, SeriesAddUpNeverFallAndStayWithinTheCaps) {
    for (int round = 0; round < 80 && !HasFailure(); round++) {
        for (std::size_t steps = below(12); steps > 0; steps--) act();
        host().wait(std::chrono::seconds(below(40)));
        check();
    }
}

INSTANTIATE_TEST_SUITE_P(Seeds, MetricsHistory, testing::Range(0U, 10U));

}  // namespace
}  // namespace heaptap::test
