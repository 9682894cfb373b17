// The result of one look at a process's memory, with its roots and types named.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "heap/census/census.h"
#include "snapshot/snapshot.h"

namespace heaptap::looks {

/// The process that was looked at. Its strings may contain arbitrary bytes.
struct Identity {
    Pid pid{};
    std::optional<Pid> parent;
    std::string comm;
    std::optional<std::vector<std::string>> cmdline;
    std::int64_t started_ms = 0;  // since 1970; for a core, when it was written
    std::optional<RssParts> rss;
    std::optional<Bytes> max_rss_bytes;
    std::optional<Bytes> swapped_bytes;
    bool is_core = false;
    bool is_cut_short = false;  // a truncated core
    std::optional<std::uint64_t> page_faults;
};

struct Look {
    Identity subject;
    /// Contains addresses and, if requested, block contents. Neither may be saved or served.
    census::Result result;
    /// Of a deeper look: what a quick one would have found, and how long into it that was.
    std::optional<census::Result> walk;
    std::uint32_t walk_ms = 0;
    std::int64_t elapsed_ms = 0;
    std::int64_t cpu_ms = 0;          // the helper's CPU time for this look
    std::uint64_t holdings_read = 0;  // counts refreshes of the holdings; if unchanged, this look reused earlier ones
    LockUse lock_use;
    bool is_first_of_helper = false;  // so its keys of findings may differ from those of earlier looks
};

/// Whether every index, enumerator, figure and name is within bounds. The helper's answer is untrusted.
bool is_sound(const Look& look, std::size_t witnesses);

enum class GroupFindings : std::uint8_t { WithoutGraph, Never };

/// Converts a look to its form in a snapshot, with facts but no sentences. At Depth::Graph, `findings` has an entry for
/// each of `look.result.findings`, in the same order. At a lesser depth the largest groups become findings too, unless
/// `groups` is Never.
Process describe(const Look& look, GroupFindings groups = GroupFindings::WithoutGraph);

}  // namespace heaptap::looks
