// Every report from the saved text onward, and the grouping that `top` does for a redraw, by the number of sites.
#include <benchmark/benchmark.h>

#include <map>

#include "base/gzip.h"
#include "callers/callers.h"
#include "report/export/formats.h"
#include "report/text/diff_report.h"
#include "samples/snapshots.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::test {
namespace {

const std::string& saved(std::size_t sites) {
    static std::map<std::size_t, std::string> texts;
    if (!texts.contains(sites)) texts[sites] = to_json(large_snapshot(sites));
    return texts[sites];
}

template <typename Work>
void measure(benchmark::State& state, Work work) {
    while (state.KeepRunning()) benchmark::DoNotOptimize(work());
    state.counters["per_site"] = {static_cast<double>(state.range()),
                                  benchmark::Counter::kIsIterationInvariantRate | benchmark::Counter::kInvert};
}

void report(benchmark::State& state, std::string_view format) {
    const std::string& text = saved(state.range());
    measure(state, [&] { return format_named(format).render(parse_snapshot(text), {}); });
}

void report_of_gzipped(benchmark::State& state) {
    const std::string packed = gzip(saved(state.range()));
    measure(state, [&] { return text_report(parse_snapshot(packed), {}); });
}

void diff(benchmark::State& state) {
    const std::string& before = saved(state.range() - 1);
    const std::string& after = saved(state.range());
    measure(state, [&] { return diff_report(diff_snapshots(parse_snapshot(before), parse_snapshot(after)), 20); });
}

void group_by_caller(benchmark::State& state) {
    const Snapshot snapshot = parse_snapshot(saved(state.range()));
    measure(state, [&] {
        const std::vector<Caller> callers = CallerIndex(snapshot).callers(*snapshot.processes[0].heap);
        return top_callers(callers, Metric::Live, 50).size();
    });
}

void add_sizes(benchmark::internal::Benchmark* benchmark) {
    benchmark->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
}

}  // namespace
}  // namespace heaptap::test

int main(int argc, char** argv) {
    using namespace heaptap::test;
    for (const heaptap::Format& format : heaptap::formats()) {
        add_sizes(benchmark::RegisterBenchmark(std::string(format.name).c_str(), report, format.name));
    }
    add_sizes(benchmark::RegisterBenchmark("text_of_gzipped", report_of_gzipped));
    add_sizes(benchmark::RegisterBenchmark("diff", diff));
    add_sizes(benchmark::RegisterBenchmark("group_by_caller", group_by_caller));
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
