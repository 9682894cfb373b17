#pragma once

#include <map>
#include <string>
#include <string_view>

namespace heaptap::test {

using LabelSet = std::map<std::string, std::string>;
using SeriesValues = std::map<LabelSet, double>;

/// Prometheus's text format, parsed. Throws if a line is malformed or a series appears twice.
class Scrape {
  public:
    explicit Scrape(std::string_view text = "");

    /// The series of `metric` that have all of `labels`.
    [[nodiscard]] SeriesValues find(const std::string& metric, const LabelSet& labels = {}) const;
    [[nodiscard]] double sum(const std::string& metric, const LabelSet& labels = {}) const;
    /// Throws unless exactly one series matches.
    [[nodiscard]] double one(const std::string& metric, const LabelSet& labels = {}) const;
    [[nodiscard]] const std::map<std::string, SeriesValues>& metrics() const { return metrics_; }

  private:
    void add(std::string_view line);

    std::map<std::string, SeriesValues> metrics_;
};

}  // namespace heaptap::test
