#include <atomic>
#include <future>
#include <thread>

#include "cli/top/source.h"
#include "daemon/client.h"

namespace heaptap::top {
namespace {

constexpr std::chrono::milliseconds kStopCheck{50};

class DaemonSource : public Source {
  public:
    explicit DaemonSource(const std::string& address)
        : address_(address), client_(address), latest_(std::make_shared<Snapshot>(client_.snapshot())) {}

    [[nodiscard]] std::string origin() const override { return address_; }

    SharedSnapshot snapshot(const SnapshotRequest& request) override {
        // The daemon sends everything at once, so the latest snapshot already has this process's sites.
        if (request.pid || stopped_) return latest_;
        // Fetch on a detached thread, so that a hung daemon cannot keep top from exiting.
        std::packaged_task<Snapshot()> fetch([client = client_] { return client.snapshot(); });
        std::future<Snapshot> answer = fetch.get_future();
        std::thread(std::move(fetch)).detach();
        while (answer.wait_for(kStopCheck) != std::future_status::ready) {
            if (stopped_) return latest_;
        }
        return latest_ = std::make_shared<Snapshot>(answer.get());
    }

    void set_tracing(Pid pid, bool on) override { on ? client_.start_trace(pid) : client_.stop_trace(pid); }
    void explain(Pid pid) override { client_.explain(pid); }
    void stop() override { stopped_ = true; }

  private:
    std::string address_;
    DaemonClient client_;
    SharedSnapshot latest_;
    std::atomic<bool> stopped_ = false;
};

}  // namespace

std::unique_ptr<Source> open_daemon(const std::string& address) { return std::make_unique<DaemonSource>(address); }

}  // namespace heaptap::top
