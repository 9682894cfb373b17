// The link keeper's own process.
#include <sys/prctl.h>
#include <sys/socket.h>

#include <condition_variable>
#include <csignal>
#include <cstring>
#include <ctime>
#include <deque>
#include <map>
#include <mutex>
#include <thread>

#include "base/wakeup.h"
#include "kernel/keeper_protocol.h"
#include "kernel/link_keeper.h"

namespace heaptap {
namespace {

/// Closing a link waits for a grace period, and many closings can share one if they wait together.
class Closers {
  public:
    Closers() = default;
    Closers(const Closers&) = delete;
    Closers& operator=(const Closers&) = delete;
    ~Closers() {
        {
            const std::scoped_lock lock(mutex_);
            finished_ = true;
        }
        changed_.notify_all();
    }

    /// Closes the descriptors one after the other.
    void close(std::vector<Fd> descriptors) {
        const std::scoped_lock lock(mutex_);
        jobs_.push_back(std::move(descriptors));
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
            std::vector<Fd> job = std::move(jobs_.front());
            jobs_.pop_front();
            lock.unlock();
            for (Fd& descriptor : job) descriptor.reset();
            lock.lock();
        }
    }

    std::mutex mutex_;
    std::condition_variable changed_;
    std::deque<std::vector<Fd>> jobs_;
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
            const bool spoken = wait_readable({kKeeperSocket}, patience);
            if (spoken ? !handle_request() : patience_ms_ != 0) break;
        }
        switch_.arm(0);
        close(kKeeperSocket);
        while (!traces_.empty()) unlink(traces_.begin()->first);
    }

  private:
    struct TraceLinks {
        std::vector<Fd> multi;
        // The kernel closes perf events one at a time, and the busiest come first. A probe that waits its turn with
        // its program attached also has its hits counted.
        std::vector<Fd> in_order;
    };

    bool handle_request() {
        KeeperRequest request;
        iovec bytes{.iov_base = &request, .iov_len = sizeof request};
        alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
        msghdr message{
            .msg_iov = &bytes, .msg_iovlen = 1, .msg_control = control.data(), .msg_controllen = control.size()};
        if (recvmsg(kKeeperSocket, &message, 0) <= 0) return false;

        std::array<int, 2> received{-1, -1};
        if (const cmsghdr* header = CMSG_FIRSTHDR(&message)) {
            std::memcpy(received.data(), CMSG_DATA(header), header->cmsg_len - CMSG_LEN(0));
        }
        const Fd program(received[0]);
        const Fd file(received[1]);
        switch (request.action) {
            case KeeperRequest::Action::Link:
                link(request, {.kind = request.kind, .program = program.get(), .file = file.get(), .pid = request.pid});
                break;
            case KeeperRequest::Action::Unlink:
                unlink(request.trace);
                break;
            case KeeperRequest::Action::Heartbeat:
                patience_ms_ = request.patience_ms;
                break;
        }
        return true;
    }

    void link(const KeeperRequest& request, const LinkTarget& target) {
        // Linking may queue behind closings, which is no stall of ours.
        constexpr long kLongestLinkMs = 10'000;
        if (patience_ms_ != 0) switch_.arm(kLongestLinkMs);
        Links links = link_uprobes(
            target, std::span(request.sites).first(std::min<std::size_t>(request.site_count, kMaxSitesPerLink)));
        const bool single = target.kind == LinkKind::PerfEvent || target.kind == LinkKind::PerfEventReturn;
        TraceLinks& kept = traces_[request.trace];
        for (Fd& descriptor : links.descriptors) (single ? kept.in_order : kept.multi).push_back(std::move(descriptor));
        send(kKeeperSocket, &links.error, sizeof links.error, MSG_NOSIGNAL);
    }

    void unlink(TraceId trace) {
        auto node = traces_.extract(trace);
        if (!node) return;
        for (Fd& link : node.mapped().multi) {
            std::vector<Fd> alone;
            alone.push_back(std::move(link));
            closers_.close(std::move(alone));
        }
        if (!node.mapped().in_order.empty()) closers_.close(std::move(node.mapped().in_order));
    }

    std::map<TraceId, TraceLinks> traces_;
    DeadMansSwitch switch_;
    int patience_ms_ = 0;
    Closers closers_;
};

}  // namespace

int serve_as_link_keeper() {
    prctl(PR_SET_NAME, std::string(kLinkKeeperName).c_str());
    // A service manager signals the whole group. The keeper's cue is the end of its socket.
    sigset_t signals;
    sigfillset(&signals);
    pthread_sigmask(SIG_SETMASK, &signals, nullptr);
    Keeper().serve();
    return 0;
}

}  // namespace heaptap
