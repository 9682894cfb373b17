// Findings as text, for `census`, `explain` and `report`. All of it is safe to print.
#pragma once

#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

/// For each finding of a process, the first bytes of a few of its blocks. No snapshot holds these.
using Peeks = std::vector<std::vector<std::string>>;

struct FindingsOptions {
    static constexpr std::size_t kDefaultLimit = 10;
    /// Up to the default, findings that hardly matter are left out, and only the first few come with all evidence.
    std::size_t limit = kDefaultLimit;
    Peeks peeks;
};

/// A numbered list in the order of `process.findings`, and a line on what it leaves out.
std::string findings_text(const Snapshot& snapshot, const Process& process, const FindingsOptions& options);

/// Its summary, in which long names lose their template arguments.
std::string short_summary(const Snapshot& snapshot, const Finding& finding);

/// Lines on what is known of one finding: its holder, stack, blocks, evidence and advice.
std::vector<std::string> finding_details(const Snapshot& snapshot, const Finding& finding);

/// `in use`, `free but resident` and so on
std::string_view kind_text(MemoryKind kind);

/// Breaks `text` at spaces into lines that fit a terminal after `indent` columns.
std::vector<std::string> wrapped(std::string_view text, std::size_t indent);

}  // namespace heaptap
