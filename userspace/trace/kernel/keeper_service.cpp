// The link keeper's own process.
#include <sys/socket.h>

#include <condition_variable>
#include <csignal>
#include <ctime>
#include <deque>
#include <future>
#include <map>
#include <memory>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "trace/kernel/keeper_protocol.h"
#include "trace/kernel/link_keeper.h"

namespace heaptap {
namespace {

/// Runs jobs in parallel. Placing a link can block for seconds, and must not delay a closing. Closing waits for an RCU
/// grace period, which parallel closings share.
class Workers {
  public:
    Workers() = default;
    Workers(const Workers&) = delete;
    Workers& operator=(const Workers&) = delete;
    ~Workers() {
        {
            const std::scoped_lock lock(mutex_);
            finished_ = true;
        }
        changed_.notify_all();
    }

    template <typename Job>
    void run(Job job) {
        const std::scoped_lock lock(mutex_);
        jobs_.emplace_back(std::move(job));
        if (idle_ < jobs_.size() && threads_.size() < kMaxThreads) threads_.emplace_back([this] { work(); });
        changed_.notify_one();
    }

  private:
    static constexpr std::size_t kMaxThreads = 256;

    void work() {
        std::unique_lock lock(mutex_);
        while (true) {
            idle_++;
            changed_.wait(lock, [&] { return finished_ || !jobs_.empty(); });
            idle_--;
            if (jobs_.empty()) return;
            std::packaged_task<void()> job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            job();
            job = {};
            lock.lock();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::packaged_task<void()>> jobs_;
    std::size_t idle_ = 0;
    bool finished_ = false;
    std::vector<std::jthread> threads_;  // last, so that they are joined first
};

/// SIGKILL from a kernel timer ends even a stopped process, or one in a frozen cgroup.
class DeadMansSwitch {
  public:
    DeadMansSwitch() {
        sigevent event{.sigev_signo = SIGKILL, .sigev_notify = SIGEV_SIGNAL};
        timer_create(CLOCK_MONOTONIC, &event, &timer_);
    }
    /// 0 disarms it.
    void arm(long milliseconds) const {
        const itimerspec expiry{
            .it_value = {.tv_sec = milliseconds / 1000, .tv_nsec = milliseconds % 1000 * 1'000'000}};
        timer_settime(timer_, 0, &expiry, nullptr);
    }

  private:
    timer_t timer_{};
};

class Keeper {
  public:
    void serve() {
        while (true) {
            switch_.arm(2L * patience_ms_);
            const Duration patience = patience_ms_ == 0 ? kForever : std::chrono::milliseconds(patience_ms_);
            const bool spoken = wait_readable({kHelperSocket}, patience);
            if (spoken ? !handle_request() : patience_ms_ != 0) break;
        }
        switch_.arm(0);
        shutdown(kHelperSocket, SHUT_RDWR);
        while (!sets_.empty()) unlink(sets_.begin()->first);
    }

  private:
    struct SetLinks {
        std::mutex mutex;
        bool unlinked = false;
        std::vector<Fd> multi;
        // Perf events, busiest first, since the kernel closes them one at a time. Those that wait their turn keep their
        // program attached, so their hits are still counted.
        std::vector<Fd> in_order;
    };

    bool handle_request() {
        std::optional<Packet> packet = receive_packet(kHelperSocket);
        if (!packet) return false;
        const auto request = wire::decode<KeeperRequest>(packet->bytes).value();
        switch (request.action) {
            case KeeperRequest::Action::Link:
                link(request, std::move(packet->descriptors[Slot::Program]),
                     std::move(packet->descriptors[Slot::File]));
                break;
            case KeeperRequest::Action::Unlink:
                unlink(request.set);
                break;
            case KeeperRequest::Action::Heartbeat:
                patience_ms_ = request.patience_ms;
                break;
        }
        return true;
    }

    void link(const KeeperRequest& request, Fd program, Fd file) {
        std::shared_ptr<SetLinks>& kept = sets_[request.set];
        if (!kept) kept = std::make_shared<SetLinks>();
        workers_.run([request, set = kept, program = std::move(program), file = std::move(file)] {
            Links links =
                link_uprobes({.kind = request.kind, .program = program.get(), .file = file.get(), .pid = request.pid},
                             request.sites);
            if (const std::scoped_lock lock(set->mutex); !set->unlinked) {
                std::ranges::move(links.descriptors,
                                  std::back_inserter(is_perf_event(request.kind) ? set->in_order : set->multi));
            }
            const KeeperAnswer answer{.serial = request.serial, .error = links.error};
            send_packet(kHelperSocket, wire::encode(answer), {}, WhenFull::Wait);
        });
    }

    void unlink(LinkSet id) {
        const auto node = sets_.extract(id);
        if (!node) return;
        SetLinks& set = *node.mapped();
        const std::scoped_lock lock(set.mutex);
        set.unlinked = true;
        if (set.in_order.empty()) {
            for (Fd& link : set.multi) workers_.run([link = std::move(link)]() mutable { link.reset(); });
            return;
        }
        // Close the anchors first, since the multi links count the hits on the anchors' breakpoints.
        std::ranges::move(set.multi, std::back_inserter(set.in_order));
        workers_.run([links = std::move(set.in_order)]() mutable {
            for (Fd& link : links) link.reset();
        });
    }

    std::map<LinkSet, std::shared_ptr<SetLinks>> sets_;
    DeadMansSwitch switch_;
    int patience_ms_ = 0;
    Workers workers_;
};

}  // namespace

int serve_as_link_keeper() {
    begin_as_helper(kLinkKeeperName);
    make_helper_urgent();
    Keeper().serve();
    return 0;
}

}  // namespace heaptap
