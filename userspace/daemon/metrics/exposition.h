#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <tuple>

#include "snapshot/snapshot.h"

namespace heaptap {

/// The label value for everything beyond a cap.
constexpr std::string_view kOther = "[other]";

/// Valid UTF-8 of a bounded length. Different names can give the same value, so tables are keyed by the result.
std::string label_value(std::string_view name);

/// The processes that share their labels.
struct Group {
    std::string comm;
    std::string unit;
    std::string container;

    static Group of(const Process& process);
    static Group other() { return {.comm = std::string(kOther)}; }
    bool operator==(const Group&) const = default;
    bool operator<(const Group& right) const {
        return std::tie(comm, unit, container) < std::tie(right.comm, right.unit, right.container);
    }
};

/// A metric is a counter if its name ends in `_total`, and else a gauge.
struct MetricName {
    std::string_view name;
    std::string_view help;
};

struct Label {
    std::string_view name;
    std::string_view value;
};

/// Collects series in any order, and writes Prometheus's text format.
class Exposition {
  public:
    Exposition();
    Exposition(Exposition&& other) noexcept;
    ~Exposition();

    void add(const MetricName& metric, double value, std::initializer_list<Label> labels = {});
    void add(const MetricName& metric, double value, const Group& group, std::initializer_list<Label> labels = {});
    std::string text() &&;

  private:
    struct Families;
    std::unique_ptr<Families> families_;
};

}  // namespace heaptap
