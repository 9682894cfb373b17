#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "tracer/engine.h"

namespace heaptap {

/// Runs an engine's rounds on a thread of its own, and lets other threads at it. Thread-safe.
class EngineThread final : public LookClient {
  public:
    /// `state` is the lock that the machine's errands release.
    EngineThread(const TracerConfig& config, const Machine& machine, std::mutex& state);
    EngineThread(const EngineThread&) = delete;
    EngineThread& operator=(const EngineThread&) = delete;
    ~EngineThread() override;

    /// Queues a job for the engine's thread. The result passes on what it throws.
    std::future<void> post(std::function<void(Engine&)> job);
    /// Waits a moment for the figures to be brought up to date, and then takes them as they are.
    Snapshot describe(const SnapshotRequest& request, FrameNamer& namer);

    [[nodiscard]] std::size_t running_images() const { return running_images_; }
    /// Rung when that number changes.
    [[nodiscard]] const Wakeup& changed() const { return changed_; }
    /// Why it cannot follow processes.
    [[nodiscard]] std::optional<std::string> fault() const;

    std::vector<LookWish> look_wishes() override;
    std::vector<Witness> witnesses_for(std::uint32_t id) override;
    void take_sighting(std::uint32_t id, const Sighting& sighting) override;
    void take_failure(std::uint32_t id, const std::string& reason, bool for_good) override;

  private:
    /// Waits until it is done, or the trace is found to have ended.
    void with_trace(std::uint32_t id, const std::function<void(Trace&)>& job);
    void work(const std::stop_token& stop);
    Duration run_round();

    Machine machine_;
    std::mutex& state_;
    Engine engine_;

    mutable std::mutex mutex_;  // for the members below; never held across any work
    std::deque<std::packaged_task<void(Engine&)>> jobs_;
    std::shared_future<void> refreshed_;  // while a refresh is queued
    std::optional<std::string> fault_;
    Instant round_due_;

    std::atomic<std::size_t> running_images_ = 0;
    Wakeup changed_;
    Wakeup wake_;
    std::jthread thread_;
};

}  // namespace heaptap
