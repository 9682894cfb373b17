#include "daemon/metrics/exposition.h"

#include <prometheus/text_serializer.h>

#include <algorithm>

#include "base/text.h"
#include "callers/frame_names.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxLabelBytes = 256;

void append(prometheus::ClientMetric& series, std::initializer_list<Label> labels) {
    for (const Label& label : labels) series.label.push_back({std::string(label.name), std::string(label.value)});
}

}  // namespace

std::string label_value(std::string_view name) { return abbreviate(printable(name), kMaxLabelBytes); }

Group Group::of(const Process& process) {
    return {label_value(process.comm), label_value(process.unit), label_value(process.container)};
}

struct Exposition::Families {
    std::vector<prometheus::MetricFamily> all;

    prometheus::ClientMetric& add(const MetricName& metric, double value) {
        auto family = std::ranges::find(all, metric.name, &prometheus::MetricFamily::name);
        if (family == all.end()) {
            const auto type =
                metric.name.ends_with("_total") ? prometheus::MetricType::Counter : prometheus::MetricType::Gauge;
            family = all.insert(family, {std::string(metric.name), std::string(metric.help), type});
        }
        prometheus::ClientMetric& series = family->metric.emplace_back();
        series.counter.value = series.gauge.value = value;
        return series;
    }
};

Exposition::Exposition() : families_(std::make_unique<Families>()) {}
Exposition::Exposition(Exposition&&) noexcept = default;
Exposition::~Exposition() = default;

void Exposition::add(const MetricName& metric, double value, std::initializer_list<Label> labels) {
    append(families_->add(metric, value), labels);
}

void Exposition::add(const MetricName& metric, double value, const Group& group, std::initializer_list<Label> labels) {
    prometheus::ClientMetric& series = families_->add(metric, value);
    series.label.reserve(3 + labels.size());
    append(series, {{"comm", group.comm}, {"unit", group.unit}, {"container", group.container}});
    append(series, labels);
}

std::string Exposition::text() && {
    std::ranges::sort(families_->all, {}, &prometheus::MetricFamily::name);
    return static_cast<const prometheus::Serializer&>(prometheus::TextSerializer()).Serialize(families_->all);
}

}  // namespace heaptap
