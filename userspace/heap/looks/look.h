// One look at a process's memory, with names.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "heap/census/census.h"
#include "snapshot/snapshot.h"

namespace heaptap::looks {

/// Who was looked at. Names are any bytes at all.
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
    bool is_cut_short = false;  // a core that lacks its end
    std::optional<std::uint64_t> page_faults;
};

struct Look {
    Identity subject;
    /// It holds addresses and, if they were asked for, contents. Neither may be saved or served.
    census::Result result;
    std::int64_t elapsed_ms = 0;
    std::int64_t cpu_ms = 0;          // that the helper has taken for it
    std::uint64_t holdings_read = 0;  // so far; a look that has not added to this shows those of an earlier one
};

/// Whether every index, enumerator, figure and name is within its bounds. The helper's word counts for nothing.
bool is_sound(const Look& look, std::size_t witnesses);

enum class GroupFindings : std::uint8_t { WithoutGraph, Never };

/// The look as a snapshot has it, with facts but no sentences. At Depth::Graph, `findings` has an entry for each of
/// `look.result.findings`, in the same order. At a lesser depth the largest groups become findings too, unless that is
/// turned off.
Process describe(const Look& look, GroupFindings groups = GroupFindings::WithoutGraph);

}  // namespace heaptap::looks
