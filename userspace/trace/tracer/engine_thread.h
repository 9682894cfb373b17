#pragma once

#include <atomic>
#include <deque>
#include <future>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "trace/tracer/engine.h"

namespace heaptap {

/// Runs an engine's rounds on its own thread, and gives other threads access to the engine. Thread-safe.
class EngineThread {
  public:
    /// `state` is the lock that the machine's errands release.
    EngineThread(const TracerConfig& config, const Machine& machine, std::mutex& state);
    EngineThread(const EngineThread&) = delete;
    EngineThread& operator=(const EngineThread&) = delete;
    ~EngineThread();

    /// Queues a job for the engine's thread. The future rethrows its exceptions.
    std::future<void> post(std::function<void(Engine&)> job);
    /// Waits briefly for fresh figures, and then takes them, fresh or not.
    Snapshot describe(const SnapshotRequest& request, FrameNamer& namer);

    [[nodiscard]] std::size_t running_images() const { return running_images_; }
    /// Rung when `running_images` changes.
    [[nodiscard]] const Wakeup& changed() const { return changed_; }
    /// The error that keeps the engine from following processes, if any.
    [[nodiscard]] std::optional<std::string> fault() const;

    /// Runs the job on the engine's thread and waits for it, unless the trace has ended.
    void with_trace(TraceId id, const std::function<void(Trace&)>& job);
    /// For the engine's methods that any thread may call.
    template <typename Read>
    auto read(Read read) {
        const std::scoped_lock state(state_);
        return read(engine_);
    }

  private:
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
