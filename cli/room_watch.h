#pragma once

#include <sys/signalfd.h>

#include <atomic>
#include <string>
#include <thread>

#include "base/wakeup.h"
#include "system/cgroup/own_room.h"

namespace heaptap::cli {

/// Keeps heaptap from filling a cgroup that it may share with its targets. When free memory falls below the reserve, it
/// sends heaptap a SIGTERM, which the command must read through Signals and then wrap up. If free memory keeps falling,
/// heaptap exits at once.
class RoomWatch {
  public:
    /// Makes heaptap the OOM killer's first choice. Throws Error if there is no room for even a look.
    explicit RoomWatch(int failure_status);
    RoomWatch(const RoomWatch&) = delete;
    RoomWatch& operator=(const RoomWatch&) = delete;
    /// Says on standard error why heaptap stopped early, if it did.
    ~RoomWatch();

    [[nodiscard]] bool gave_way() const { return gave_way_; }
    static bool has_sent(const signalfd_siginfo& signal);

  private:
    void watch(int failure_status);

    std::string reason_;  // written once, before `gave_way_`
    std::atomic<bool> gave_way_ = false;
    Wakeup ending_;
    std::thread thread_;
};

}  // namespace heaptap::cli
