#include "report/text/diff_remarks.h"
#include "report/text/diff_report.h"
#include "snapshot/json_writer.h"
#include "snapshot/snapshot_schema.h"

namespace heaptap {
namespace {

void write_figure_change(JsonWriter& json, const FigureChange& change) {
    json.key("old").number(change.before);
    json.key("new").number(change.after);
    json.key("change").number(change.rise());
    json.key("change_ratio").number(static_cast<double>(change.rise()) / static_cast<double>(change.before));
    json.key("change_error").number(change.error);
}

void write_total(JsonWriter& json, const Diff& diff) {
    if (diff.has_total(0) && diff.has_total(1)) return write_figure_change(json, diff.total);
    json.key("old").number(diff.has_total(0) ? std::optional(diff.total.before) : std::nullopt);
    json.key("new").number(diff.has_total(1) ? std::optional(diff.total.after) : std::nullopt);
    for (const char* name : {"change", "change_ratio", "change_error"}) json.key(name).null();
}

void write_growth_side(JsonWriter& json, const GrowthSide& growth) {
    json.key("verdict");
    growth.verdict ? json.string(schema::name_of(*growth.verdict)) : json.null();
    json.key("growth_bytes_per_second").number(growth.rate);
    json.key("growth_low").number(growth.low);
    json.key("growth_high").number(growth.high);
    json.key("hidden_growth_bytes_per_second").number(growth.hidden);
    json.key("watched_seconds").number(growth.watched_seconds);
}

void write_diff_side(JsonWriter& json, const DiffSide& side, const GrowthSide& growth) {
    json.key(side.name).begin_object();
    write_growth_side(json, growth);
    json.key("failed").boolean(!side.failed.empty());
    json.key("caveats").begin_array();
    for (const auto& [name, member] : schema::kCaveats) {
        if (side.caveats.*member) json.string(name);
    }
    json.end_array();
    json.end_object();
}

void write_gate(JsonWriter& json, const GateVerdict& verdict) {
    constexpr std::array<std::string_view, 3> kResults{"passed", "exceeded", "undecided"};
    json.begin_object();
    json.key("result").string(kResults.at(raw(verdict.result)));
    json.key("allowed_change").number(verdict.allowed_rise);
    json.key("reason");
    verdict.reason.empty() ? json.null() : json.string(verdict.reason);
    json.end_object();
}

}  // namespace

std::string diff_json(const Diff& diff, const std::optional<GateVerdict>& verdict) {
    JsonWriter json;
    json.begin_object();
    json.key("format").string("heaptap-diff");
    json.key("version").number(1);
    json.key("metric").string(kDiffMetricNames.at(raw(diff.metric)));
    write_total(json, diff);
    json.key("gate");
    verdict ? write_gate(json, *verdict) : json.null();
    json.key("snapshots").begin_object();
    for (const std::size_t side : {0, 1})
        write_diff_side(json, diff.sides.at(side), diff.growth ? diff.growth->sides.at(side) : GrowthSide());
    json.end_object();
    json.key("remarks").strings(diff_remarks(diff));
    json.key("changes").begin_array();
    for (const DiffRow& row : diff.rows) {
        json.break_line();
        json.begin_object();
        json.key("name").string(row.name);
        json.key("place");
        row.place.empty() ? json.null() : json.string(row.place);
        write_figure_change(json, row.change);
        json.end_object();
    }
    json.end_array();
    json.end_object();
    return std::move(json).finish() + '\n';
}

}  // namespace heaptap
