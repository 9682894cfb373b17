// What changed between two snapshots.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report/views/growth_diff.h"

namespace heaptap {

enum class DiffMetric : std::uint8_t { Live, Peak, Allocated, Allocations, MaxRss, Used, Growth };

/// As `diff --metric` spells them, in the order of the enumeration.
constexpr std::array<std::string_view, 7> kDiffMetricNames{"live",   "peak", "allocated", "allocations",
                                                           "maxrss", "used", "growth"};
/// Whether the metric comes from a traced heap. `Used` comes from a census, and `Growth` from an explanation.
constexpr bool is_traced(DiffMetric metric) { return metric < DiffMetric::MaxRss; }

struct DiffOptions {
    /// Default: Growth for two explanations, else Live. Without a traced heap, Used for censuses, else MaxRss.
    std::optional<DiffMetric> metric;
    ProcessFilter filter;
    std::vector<std::string> skip_frames;
};

/// Bytes, bytes a second, or calls.
struct FigureChange {
    std::uint64_t before = 0;
    std::uint64_t after = 0;
    std::optional<double> error;  // of the rise

    [[nodiscard]] std::int64_t rise() const { return static_cast<std::int64_t>(after - before); }
};

/// One caller; for MaxRss a program; for Growth a finding; for Used a group of blocks, whose `place` is the root under
/// which it changed most.
struct DiffRow {
    std::string name;   // unescaped
    std::string place;  // unescaped; of a caller's largest site, preferably in the newer snapshot
    FigureChange change;
};

/// What one snapshot contributes. The pointers lead into it.
struct DiffSide {
    std::string_view name;  // `old` or `new`
    const Snapshot* snapshot = nullptr;
    std::vector<const Process*> compared;
    Caveats caveats;                         // of the compared figures
    std::vector<const Process*> incomplete;  // their heap lost events or has a blind spot
    std::vector<const Process*> left_out;    // lack the figure, so their program is left out of both sides
    std::vector<const Process*> untraced;    // have no heap, nor do their counterparts on the other side
    std::vector<const Process*> failed;      // the command, or a selected program, if it failed
    std::size_t superseded = 0;              // ended processes of programs that still run
};

struct OtherRise {
    DiffMetric metric;
    FigureChange total;
    std::array<Caveats, 2> caveats;
};

struct Diff {
    DiffMetric metric = DiffMetric::Live;
    FigureChange total;
    std::vector<DiffRow> rows;  // those that changed: the largest rise first, the largest fall last
    std::array<DiffSide, 2> sides;
    /// If no metric was given, the other metrics that rose notably.
    std::vector<OtherRise> other_rises;
    bool is_metric_given = false;
    std::optional<GrowthDiff> growth;  // if either snapshot is an explanation, whatever the metric

    /// Whether that side's total is known.
    [[nodiscard]] bool has_total(std::size_t side) const {
        return metric != DiffMetric::Growth || (growth && growth->sides.at(side).rate);
    }
    [[nodiscard]] bool comparable() const { return !sides[0].compared.empty() && !sides[1].compared.empty(); }
};

/// Matches callers and programs by name. The snapshots must outlive the result.
Diff diff_snapshots(const Snapshot& before, const Snapshot& after, const DiffOptions& options = {});

/// The rise that `--fail-over` allows. For growth, the new rate that it allows.
struct DiffLimit {
    std::uint64_t amount = 0;
    std::optional<double> percent;  // of the old total, in place of `amount`

    [[nodiscard]] std::uint64_t allowed_rise(const FigureChange& total) const;
};

}  // namespace heaptap
