// The tracing options that several commands share.
#pragma once

#include <CLI/App.hpp>
#include <optional>
#include <string>
#include <vector>

#include "trace/tracer/config.h"

namespace heaptap::cli {

/// `2` or `2%` as a ratio, or `off`. Throws UsageError.
std::optional<double> parse_budget(std::string_view text);

/// Must outlive the parsing of `command`.
class TracingFlags {
  public:
    enum class Default : std::uint8_t { Exact, SampledUnderBudget };

    void add_to(CLI::App& command, Default mode);

    // The first two throw UsageError.
    [[nodiscard]] TraceOptions options() const;
    [[nodiscard]] std::optional<Duration> duration() const;
    [[nodiscard]] const std::optional<std::string>& output() const { return output_; }

  private:
    Default mode_ = Default::Exact;
    bool exact_ = false;
    bool pages_ = false;
    bool kernel_ = false;
    bool no_heap_ = false;
    std::optional<std::string> sample_bytes_;
    std::optional<std::string> budget_;
    std::optional<std::string> max_blocks_;
    std::optional<std::string> duration_;
    std::optional<std::string> output_;
    std::vector<std::string> debug_directories_;
};

}  // namespace heaptap::cli
