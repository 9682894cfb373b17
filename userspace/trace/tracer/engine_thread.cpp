#include "trace/tracer/engine_thread.h"

namespace heaptap {
namespace {

constexpr Duration kWaitForFreshFigures = std::chrono::milliseconds(250);
constexpr Duration kRetryInterval = std::chrono::milliseconds(100);
constexpr Duration kMaxRoundDelay = std::chrono::seconds(60);

}  // namespace

EngineThread::EngineThread(const TracerConfig& config, const Machine& machine, std::mutex& state)
    : machine_(machine), state_(state), engine_(config, machine), round_due_(now()) {
    {
        const std::scoped_lock lock(state_);
        engine_.start();
        running_images_ = engine_.running_images();
    }
    thread_ = std::jthread([this](const std::stop_token& stop) { work(stop); });
}

EngineThread::~EngineThread() {
    thread_.request_stop();
    wake_.ring();
}

void EngineThread::work(const std::stop_token& stop) {
    const int windows = machine_.governor != nullptr ? machine_.governor->changed().fd() : -1;
    for (Duration patience{}; !stop.stop_requested();) {
        const int moves = machine_.mender != nullptr ? machine_.mender->fd() : -1;
        wait_readable({machine_.events.urgent_fd(), windows, moves, wake_.fd()}, patience);
        wake_.clear();
        patience = run_round();
    }
}

Duration EngineThread::run_round() {
    std::unique_lock lock(mutex_);
    auto jobs = std::exchange(jobs_, {});
    refreshed_ = {};
    lock.unlock();

    std::unique_lock state(state_);
    for (auto& job : jobs) job(engine_);
    Duration patience = kRetryInterval;
    std::optional<std::string> fault;
    try {
        patience = engine_.round();
        fault = engine_.fault();
    } catch (const std::exception& error) {
        fault = error.what();
    }
    if (running_images_.exchange(engine_.running_images()) != engine_.running_images()) changed_.ring();
    state.unlock();

    lock.lock();
    fault_ = std::move(fault);
    round_due_ = now() + patience;
    return patience;
}

std::future<void> EngineThread::post(std::function<void(Engine&)> job) {
    const std::scoped_lock lock(mutex_);
    wake_.ring();
    return jobs_.emplace_back(std::move(job)).get_future();
}

Snapshot EngineThread::describe(const SnapshotRequest& request, FrameNamer& namer) {
    if (request.images != SnapshotRequest::Images::NewlyEnded) {
        std::unique_lock lock(mutex_);
        if (!refreshed_.valid())
            refreshed_ = jobs_.emplace_back([](Engine& engine) { engine.round(Engine::Scan::Now); }).get_future();
        const std::shared_future<void> refreshed = refreshed_;
        lock.unlock();
        wake_.ring();
        refreshed.wait_for(kWaitForFreshFigures);
    }
    const std::scoped_lock state(state_);
    return engine_.describe(request, namer);
}

void EngineThread::with_trace(TraceId id, const std::function<void(Trace&)>& job) {
    post([&](Engine& engine) {
        engine.round();
        if (Trace* trace = engine.traces().find(id)) job(*trace);
    }).wait();
}

std::optional<std::string> EngineThread::fault() const {
    const std::scoped_lock lock(mutex_);
    if (now() - round_due_ > kMaxRoundDelay) return "the handling of events has stalled";
    return fault_;
}

}  // namespace heaptap
