// A Diff in words and as JSON, and the verdict of `--fail-over` on it.
#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "report/views/diff.h"

namespace heaptap {

struct GateVerdict {
    enum class Result : std::uint8_t { Passed, Exceeded, Undecided };

    Result result = Result::Passed;
    std::uint64_t allowed_rise = 0;
    std::string reason;  // printable; empty if it passed
};

/// Throws an Error with the cause, unless both sides have something to compare.
void check_comparable(const Diff& diff);
/// An incomplete total passes only with `allow_incomplete`.
GateVerdict judge_diff(const Diff& diff, const DiffLimit& limit, bool allow_incomplete);

/// Lists the `limit` rows that changed most.
std::string diff_report(const Diff& diff, std::size_t limit);
/// Lists every row.
std::string diff_json(const Diff& diff, const std::optional<GateVerdict>& verdict);

}  // namespace heaptap
