#include "system/cgroup/own_room.h"

#include <fcntl.h>
#include <fmt/core.h>

#include <atomic>
#include <mutex>

#include "base/fd.h"
#include "base/units.h"
#include "system/cgroup/memory_limit.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxShortagesNoted = 4;
// This much page cache is not counted as reclaimable: it is running code, and evicting it makes the cgroup thrash.
constexpr Bytes kCacheInUseBytes = Bytes{8} << 20U;

struct RoomState {
    std::atomic<int> bpf_reserves = 0;
    std::mutex mutex;
    std::vector<std::string> shortages;
};

// Never destroyed, since threads may outlive main.
RoomState& room_state() {
    static auto* const state = new RoomState;
    return *state;
}

}  // namespace

std::string OwnRoom::shortage() const {
    return fmt::format(
        "heaptap runs in a cgroup that has only {} left of {}; run heaptap outside it, such as on the host or in a "
        "debug container, or raise that limit",
        format_bytes(static_cast<double>(limit.room())), format_bytes(static_cast<double>(limit.limit_bytes)));
}

std::optional<OwnRoom> read_own_room() {
    std::optional<MemoryLimit> limit = read_memory_limit(Pid{getpid()});
    if (!limit) return std::nullopt;
    limit->reclaimable_bytes -= std::min(limit->reclaimable_bytes, kCacheInUseBytes);
    return OwnRoom{*limit, room_state().bpf_reserves > 0 ? kReserveWithBpfBytes : kReserveBytes};
}

BpfReserve::BpfReserve() { room_state().bpf_reserves++; }
BpfReserve::~BpfReserve() { room_state().bpf_reserves--; }

// Only the highest score outranks a process that has nearly all of the cgroup's memory.
void be_first_to_die() {
    constexpr std::string_view kHighest = "1000";
    std::ignore =
        write(Fd(open("/proc/self/oom_score_adj", O_WRONLY | O_CLOEXEC)).get(), kHighest.data(), kHighest.size());
}

void note_shortage(const std::string& sentence) {
    const std::scoped_lock lock(room_state().mutex);
    std::vector<std::string>& noted = room_state().shortages;
    if (noted.size() < kMaxShortagesNoted && std::ranges::count(noted, sentence) == 0) noted.push_back(sentence);
}

std::vector<std::string> noted_shortages() {
    const std::scoped_lock lock(room_state().mutex);
    return room_state().shortages;
}

}  // namespace heaptap
