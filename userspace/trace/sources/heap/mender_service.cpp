// The mender's own process.

#include <csignal>
#include <future>

#include "base/wakeup.h"
#include "system/helper/helper_process.h"
#include "system/process/proc_files.h"
#include "system/process/ptracer.h"
#include "trace/kernel/alarms.h"
#include "trace/sources/heap/mender.h"
#include "trace/sources/heap/moved_code.h"

namespace heaptap {
namespace {

using namespace std::chrono_literals;

enum MenderDescriptor : int { kMoversMap = kHelperSocket + 1, kMoverAlarms, kBreakpointsMap };

// A killed heaptap's BPF programs may go on stopping threads for a moment after its socket has closed.
constexpr Duration kTimeAfterDeath = 1s;
constexpr Duration kMaxWaitForStop = 30s;
constexpr Duration kMaxWaitForPtracer = 30s;
constexpr Duration kSweepInterval = 10ms;

using StoppedThreads = Table<Pid, stopped_mover>;

template <typename Condition>
void await(Duration patience, Duration interval, Condition is_met) {
    const Instant deadline = now() + patience;
    while (!is_met() && now() < deadline) std::this_thread::sleep_for(interval);
}

void mend(Pid thread, stopped_mover mover) {
    // The thread stops as its system call returns, and only then is the copy in place.
    await(kMaxWaitForStop, 100us, [&] {
        const std::optional<ProcessStatus> status = read_status(thread);
        return !status || status->zombie || status->stopped;
    });
    const std::vector<Breakpoint> copies = copied_breakpoints(thread, BreakpointTable(kBreakpointsMap).get(mover.slot));
    const auto repair = [&] {
        if (restore_code(thread, copies)) return true;
        Ptracer().run(thread, [&] { restore_code(thread, copies); });
        return restore_code(thread, copies);
    };
    CodeMove move{.thread = thread, .mover = mover, .needs_ptracer = !repair()};
    if (!copies.empty()) move.copied = static_cast<AllocatorKind>(copies.front().allocator);
    send_packet(kHelperSocket, wire::encode(move));
    const auto is_heaptap_its_ptracer = [&] {
        const auto tracer = read_number(proc_path(thread, "status"), "TracerPid:\t").value_or(0);
        return read_status(static_cast<Pid>(tracer)).value_or(ProcessStatus()).process == Pid{getppid()};
    };
    if (move.needs_ptracer)
        await(kMaxWaitForPtracer, 1ms, [&] {
            const bool may_wait = is_heaptap_its_ptracer();
            return repair() || !may_wait;
        });
    // Erase before continuing the process, since BPF may add the thread again as soon as it runs.
    StoppedThreads(kMoversMap).erase(thread);
    kill(static_cast<pid_t>(mover.pid), SIGCONT);
}

/// Each thread has a job of its own, since its process can stall a read of its memory.
class Repairs {
  public:
    void sweep() {
        std::erase_if(jobs_, [](const auto& job) { return job.second.wait_for(0s) == std::future_status::ready; });
        StoppedThreads(kMoversMap).for_each([this](Pid thread, const stopped_mover& mover) {
            if (!jobs_.contains(thread)) jobs_.emplace(thread, std::async(std::launch::async, mend, thread, mover));
        });
    }
    [[nodiscard]] bool any() const { return !jobs_.empty(); }

  private:
    std::map<Pid, std::future<void>> jobs_;
};

}  // namespace

int serve_as_mender() {
    begin_as_helper(kMenderName);
    make_helper_urgent();
    const Alarms alarms(kMoverAlarms);
    Repairs repairs;
    for (std::optional<Instant> end;;) {
        const bool is_over = end && now() >= *end;
        alarms.clear();
        repairs.sweep();
        if (is_over && !repairs.any()) return 0;
        wait_readable({alarms.fd(), end ? -1 : kHelperSocket}, end || repairs.any() ? kSweepInterval : kForever);
        // A packet means that heaptap is shutting down cleanly. End of file means that it died.
        if (!end && wait_readable({kHelperSocket}, 0s))
            end = now() + (receive_packet(kHelperSocket) ? 0s : kTimeAfterDeath);
    }
}

}  // namespace heaptap
