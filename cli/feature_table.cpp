#include "cli/feature_table.h"

#include <fmt/format.h>

#include <array>

namespace heaptap::cli {
namespace {

using Cell = std::string_view;
using TestedCells = std::array<Cell, 8>;

constexpr TestedCells kTestedKernels{"5.10", "6.1", "6.12", "7.3", "5.10", "6.1", "6.12", "7.3"};
constexpr TestedCells kOnAll{"yes", "yes", "yes", "yes", "yes", "yes", "yes", "yes"};

struct Feature {
    std::string_view name;
    Cell (*on)(const KernelFeatures&);  // null if it needs no tracing
    TestedCells tested;
};

Cell works(const KernelFeatures& /*kernel*/) { return "yes"; }

Cell probes_on(const KernelFeatures& kernel) {
    if (kernel.probes == ProbeMechanism::Session) return "session";
    return kernel.probes == ProbeMechanism::Multi ? "multi" : "perf";
}

Cell rss_hook_on(const KernelFeatures& kernel) {
    if (kernel.rss_hook == RssHook::None) return "no";
    if (kernel.rss_hook == RssHook::Tracepoints) return "trace";
    return kernel.rss_hook == RssHook::Fentry ? "fentry" : "kprobe";
}

Cell tables_on(const KernelFeatures& kernel) { return kernel.tables_grow ? "grow" : "fixed"; }

constexpr std::array kFeatures{
    Feature{"census, verdicts", nullptr, kOnAll},
    Feature{"heap stacks", works, kOnAll},
    Feature{"page stacks", works, kOnAll},
    Feature{"kernel stacks", works, kOnAll},
    Feature{"Python frames", works, kOnAll},
    Feature{
        "max RSS at exit", rss_hook_on, {"fentry", "fentry", "fentry", "trace", "kprobe", "kprobe", "fentry", "trace"}},
    Feature{"uprobes", probes_on, {"perf", "perf", "multi", "session", "perf", "perf", "multi", "session"}},
    Feature{"tables", tables_on, {"fixed", "grow", "grow", "grow", "fixed", "grow", "grow", "grow"}},
};

std::string feature_row(std::string_view name, Cell here, const TestedCells& tested) {
    std::string row = fmt::format("  {:<18}{:<9}{:<9}", name, here, fmt::join(tested, ""));
    return row.erase(row.find_last_not_of(' ') + 1) + '\n';
}

}  // namespace

std::string describe_features(const std::optional<KernelFeatures>& here) {
    std::string text = fmt::format("\n{:29}{:<36}{}\n", "", "tested on x86-64", "tested on arm64") +
                       feature_row("feature", "here", kTestedKernels);
    for (const Feature& feature : kFeatures) {
        Cell cell = feature.on == nullptr ? "yes" : "no";
        if (feature.on != nullptr && here) cell = feature.on(*here);
        text += feature_row(feature.name, cell, feature.tested);
    }
    return text;
}

}  // namespace heaptap::cli
