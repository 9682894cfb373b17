// The free memory in heaptap's own cgroups. It may share them with the target process, in which case its own use brings
// the target nearer to an OOM kill.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "snapshot/findings.h"

namespace heaptap {

/// The memory that heaptap leaves free, so that it has time to exit before a growing neighbour reaches the limit.
constexpr Bytes kReserveBytes = Bytes{4} << 20U;
/// Larger, since the kernel frees BPF maps up to a second after their owner exits.
constexpr Bytes kReserveWithBpfBytes = Bytes{16} << 20U;
/// The memory above the reserve that a look's helpers need to start.
constexpr Bytes kLeastLookBytes = Bytes{10} << 20U;

struct OwnRoom {
    MemoryLimit limit;
    Bytes reserve = 0;

    [[nodiscard]] Bytes spare() const { return limit.room() - std::min(limit.room(), reserve); }
    /// A clause for messages, with the room left and the remedy.
    [[nodiscard]] std::string shortage() const;
};

/// Nothing if no cgroup limits heaptap.
std::optional<OwnRoom> read_own_room();

/// While one exists, the reserve is kReserveWithBpfBytes.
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
