// The room that heaptap's own cgroups leave it. It may share them with the process that it examines, and whatever it
// takes then brings that process nearer to the OOM killer.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "snapshot/findings.h"

namespace heaptap {

/// What heaptap leaves free, to have the time to end before a growing neighbour reaches the limit.
constexpr Bytes kReserveBytes = Bytes{4} << 20U;
/// The kernel frees BPF tables up to a second after their owner has ended or been killed.
constexpr Bytes kReserveWithBpfBytes = Bytes{16} << 20U;
/// The least above the reserve with which the helpers of a look can start.
constexpr Bytes kLeastLookBytes = Bytes{10} << 20U;

struct OwnRoom {
    MemoryLimit limit;
    Bytes reserve = 0;

    [[nodiscard]] Bytes spare() const { return limit.room() - std::min(limit.room(), reserve); }
    /// A clause that gives the room and the way out.
    [[nodiscard]] std::string shortage() const;
};

/// Nothing if no cgroup limits heaptap.
std::optional<OwnRoom> read_own_room();

/// While one exists, the reserve is the larger one.
class BpfReserve {
  public:
    BpfReserve();
    BpfReserve(const BpfReserve&) = delete;
    BpfReserve& operator=(const BpfReserve&) = delete;
    ~BpfReserve();
};

/// Makes this process, and those that it starts from now on, the OOM killer's first choice.
void be_first_to_die();

/// Records, for the report, a sentence on what heaptap gave up for lack of memory. The first few are kept. Thread-safe.
void note_shortage(const std::string& sentence);
std::vector<std::string> noted_shortages();

}  // namespace heaptap
