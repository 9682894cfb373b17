#include "cli/top/source.h"
#include "daemon/answers.h"
#include "explain/investigation.h"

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
          investigation_({.selector = selector,
                          .tracing = explaining(options),
                          .watch_all = selector.empty(),
                          .max_ended = kEndedKept},
                         {.looks = {.debug_directories = options.debug_directories}, .skip_frames = skip_frames}) {}

    [[nodiscard]] std::string origin() const override { return "live"; }
    [[nodiscard]] bool finished() const override { return only_pids_ && tracer_.running_images() == 0; }

    SharedSnapshot snapshot(const SnapshotRequest& request) override {
        auto snapshot = std::make_shared<Snapshot>(answers_of(investigation_, request));
        if (shows_kernel_) show_kernel_as_pages(*snapshot);
        return snapshot;
    }

    void set_tracing(Pid pid, bool on) override { on ? tracer_.start_trace(pid) : tracer_.stop_trace(pid); }
    void explain(Pid pid) override { tracer_.start_trace(pid, kRequestedExplanationTime); }

    void stop() override { investigation_.stop(); }

  private:
    bool only_pids_;
    bool shows_kernel_;
    Investigation investigation_;
    Tracer& tracer_ = investigation_.tracer();
};

}  // namespace

std::unique_ptr<Source> open_tracer(const Selector& selector, const TraceOptions& options,
                                    const std::vector<std::string>& skip_frames) {
    return std::make_unique<TracerSource>(selector, options, skip_frames);
}

}  // namespace heaptap::top
