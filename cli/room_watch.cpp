#include "cli/room_watch.h"

#include <csignal>

#include "base/error.h"
#include "cli/command.h"

namespace heaptap::cli {
namespace {

/// Soon enough for a neighbour that grows by 256 MiB a second. A limit may also be set or lowered at any time.
Duration time_to_next_reading(const std::optional<OwnRoom>& room) {
    constexpr double kFastestGrowth = 256 << 20;
    constexpr Duration kMinPause = std::chrono::milliseconds(10);
    constexpr Duration kMaxPause = std::chrono::seconds(1);
    if (!room) return kMaxPause;
    return std::clamp(from_seconds(static_cast<double>(room->spare()) / kFastestGrowth), kMinPause, kMaxPause);
}

}  // namespace

RoomWatch::RoomWatch(int failure_status) {
    be_first_to_die();
    if (const auto room = read_own_room(); room && room->spare() < kLeastLookBytes)
        throw Error("not starting, since that could get a process OOM-killed: {}", room->shortage());

    // The thread blocks all signals. SIGTERM stays blocked here too, so it is pending until the command reads it.
    sigset_t all;
    sigset_t earlier;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &earlier);
    thread_ = std::thread([this, failure_status] { watch(failure_status); });
    sigaddset(&earlier, SIGTERM);
    pthread_sigmask(SIG_SETMASK, &earlier, nullptr);
}

RoomWatch::~RoomWatch() {
    ending_.ring();
    thread_.join();
    if (gave_way_) mention("stopped early, to leave memory to others: " + reason_);
}

bool RoomWatch::has_sent(const signalfd_siginfo& signal) { return std::cmp_equal(signal.ssi_pid, getpid()); }

void RoomWatch::watch(int failure_status) {
    for (Duration pause{}; !wait_readable({ending_.fd()}, pause);) {
        const std::optional<OwnRoom> room = read_own_room();
        pause = time_to_next_reading(room);
        if (!room || room->spare() > 0) continue;
        if (room->limit.room() < room->reserve / 4) {
            mention("stopped at once, to leave memory to others: " + room->shortage());
            _exit(failure_status);
        }
        if (gave_way_) continue;
        reason_ = room->shortage();
        note_shortage(fmt::format("The watch was cut short, as {}.", reason_));
        gave_way_ = true;
        kill(getpid(), SIGTERM);
    }
}

}  // namespace heaptap::cli
