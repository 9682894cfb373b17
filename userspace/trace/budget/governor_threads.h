#pragma once

#include <thread>

#include "trace/budget/governor.h"

namespace heaptap {

/// Runs a governor: one thread takes its decisions, and another places its probes.
class GovernorThreads {
  public:
    /// `alarm` is readable when a trace has spent its allowance, until `clear_alarm` is called.
    GovernorThreads(Governor& governor, int alarm, std::function<void()> clear_alarm);
    GovernorThreads(const GovernorThreads&) = delete;
    GovernorThreads& operator=(const GovernorThreads&) = delete;
    ~GovernorThreads();

  private:
    Wakeup stop_;
    std::jthread deciding_;
    std::jthread placing_;
};

}  // namespace heaptap
