// What changed in the live heap between two snapshots.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

struct LiveChange {
    Bytes before = 0;
    Bytes after = 0;
    std::optional<double> error;  // of the rise

    [[nodiscard]] std::int64_t rise() const { return static_cast<std::int64_t>(after - before); }
};

struct CallerChange {
    std::string name;   // raw
    std::string place;  // raw; of its largest site, in the newer snapshot if it is there
    LiveChange live;
};

struct Diff {
    LiveChange total;
    std::vector<CallerChange> callers;  // those that changed: the largest rise first, the largest fall last
    Caveats caveats_before;
    Caveats caveats_after;
    std::vector<std::string> left_out;  // programs whose heap only one snapshot measured; printable
    std::vector<std::string> remarks;   // printable
};

/// Matches callers by name, over all processes. Throws Error if no heap can be compared.
Diff diff_snapshots(const Snapshot& before, const Snapshot& after, const std::vector<std::string>& skip_frames = {});

/// Lists the `limit` callers that changed most.
std::string diff_report(const Diff& diff, std::size_t limit);

}  // namespace heaptap
