#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "cli/top/source.h"

namespace heaptap::top {
namespace {

constexpr std::size_t kEndedKept = 1000;

TraceOptions explaining(TraceOptions options) {
    options.may_explain = true;
    return options;
}

class TracerSource : public Source {
  public:
    TracerSource(const Selector& selector, const TraceOptions& options, const std::vector<std::string>& skip_frames)
        : only_pids_(selector.only_pids() && !selector.empty()),
          shows_kernel_(options.kernel && !options.pages),
          tracer_({.selector = selector,
                   .tracing = explaining(options),
                   .watch_all = selector.empty(),
                   .looks = {.debug_directories = options.debug_directories},
                   .skip_frames = skip_frames,
                   .max_ended = kEndedKept}),
          poller_([this](const std::stop_token& token) { poll(token); }) {}

    [[nodiscard]] std::string origin() const override { return "live"; }
    [[nodiscard]] bool finished() const override { return only_pids_ && tracer_.running_images() == 0; }

    SharedSnapshot snapshot(const SnapshotRequest& request) override {
        if (const std::lock_guard lock(mutex_); failure_) std::rethrow_exception(failure_);
        auto snapshot = std::make_shared<Snapshot>(tracer_.snapshot(request));
        if (shows_kernel_) show_kernel_as_pages(*snapshot);
        return snapshot;
    }

    void set_tracing(Pid pid, bool on) override { on ? tracer_.start_trace(pid) : tracer_.stop_trace(pid); }
    void explain(Pid pid) override { tracer_.explain(pid, kRequestedExplanationTime); }

    void stop() override {
        poller_ = {};
        tracer_.stop();
    }

  private:
    void poll(const std::stop_token& token) {
        const Wakeup stopping;
        const std::stop_callback ring(token, [&] { stopping.ring(); });
        try {
            while (!token.stop_requested()) tracer_.poll(std::chrono::seconds(1), {stopping.fd()});
        } catch (const std::exception&) {
            const std::lock_guard lock(mutex_);
            failure_ = std::current_exception();
            tracer_.stop();  // nobody holds the budget any more
        }
    }

    bool only_pids_;
    bool shows_kernel_;
    Tracer tracer_;
    std::mutex mutex_;
    std::exception_ptr failure_;
    std::jthread poller_;
};

}  // namespace

std::unique_ptr<Source> open_tracer(const Selector& selector, const TraceOptions& options,
                                    const std::vector<std::string>& skip_frames) {
    return std::make_unique<TracerSource>(selector, options, skip_frames);
}

}  // namespace heaptap::top
