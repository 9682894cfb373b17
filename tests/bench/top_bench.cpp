// What `top` does between a key and the screen, by the number of sites. `prepare` runs on another thread.
#include <benchmark/benchmark.h>
#include <fmt/core.h>

#include <clocale>

#include "cli/top/layout.h"
#include "samples/snapshots.h"

namespace heaptap::top {
namespace {

enum class Shape { ACallerPerSite, OneCaller };

Model large_model(std::size_t sites, Shape shape) {
    auto snapshot = std::make_shared<Snapshot>(test::large_snapshot(sites));
    for (const Site& site : snapshot->processes[0].heap->sites) {
        const std::uint32_t own_frame = raw(site.stack[1]);
        snapshot->frames[own_frame].function =
            fmt::format("shop::Part{}::make(int)", shape == Shape::OneCaller ? 0 : own_frame);
    }
    const RowKey key = process_key(*snapshot, snapshot->processes[0]);
    return {.overview = snapshot, .detail = std::make_shared<Detail>(snapshot, key, std::vector<std::string>())};
}

/// Presses `keys`, goes to the middle of the list, and then times one Down and the redraw that follows it.
void redraw(benchmark::State& state, Shape shape, std::string_view keys) {
    const Model model = large_model(state.range(), shape);
    View view;
    for (const char key : keys) press(key, model, view);
    view.cursor().position = state.range() / 2;
    while (state.KeepRunning()) {
        press(kDown, model, view);
        benchmark::DoNotOptimize(focused_process(model, view));
        view.remember(layout(model, view, {200, 60}).viewport);
    }
}

void prepare(benchmark::State& state) {
    const Model model = large_model(state.range(), Shape::ACallerPerSite);
    while (state.KeepRunning()) benchmark::DoNotOptimize(Detail(model.overview, model.detail->key, {}));
}

}  // namespace
}  // namespace heaptap::top

int main(int argc, char** argv) {
    using namespace heaptap::top;
    using benchmark::RegisterBenchmark;
    std::setlocale(LC_CTYPE, "C.UTF-8");
    for (auto* each : {RegisterBenchmark("processes", redraw, Shape::ACallerPerSite, ""),
                       RegisterBenchmark("callers", redraw, Shape::ACallerPerSite, "\n"),
                       RegisterBenchmark("callers_by_name", redraw, Shape::ACallerPerSite, "\n<"),
                       RegisterBenchmark("callers_filtered", redraw, Shape::ACallerPerSite, "\n/7::\n"),
                       RegisterBenchmark("stacks", redraw, Shape::OneCaller, "\n\n"),
                       RegisterBenchmark("stacks_filtered", redraw, Shape::OneCaller, "\n\n/7::\n"),
                       RegisterBenchmark("prepare", prepare)}) {
        each->Arg(10'000)->Arg(100'000)->Unit(benchmark::kMillisecond);
    }
    benchmark::Initialize(&argc, argv);
    benchmark::RunSpecifiedBenchmarks();
}
