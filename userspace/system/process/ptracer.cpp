#include "system/process/ptracer.h"

#include <sys/ptrace.h>

#include <thread>

#include "system/process/proc_files.h"

namespace heaptap {

void Ptracer::run(Pid thread, const std::function<void()>& job) {
    constexpr Duration kMaxWaitForHolder = std::chrono::seconds(30);
    const auto tracer = read_number(proc_path(thread, "status"), "TracerPid:\t").value_or(0);
    if (tracer == 0) {
        // Use a temporary thread: its exit detaches, whatever state the tracee is in.
        const std::jthread seizer([&] {
            if (ptrace(PTRACE_SEIZE, raw(thread), nullptr, nullptr) == 0) job();
        });
        return;
    }
    if (std::ranges::count(list_threads(Pid{getpid()}), static_cast<Pid>(tracer)) == 0) return;
    std::unique_lock lock(mutex_);
    const std::future<void> done = jobs_.emplace_back(job).get_future();
    lock.unlock();
    posted_.ring();
    done.wait_for(kMaxWaitForHolder);
}

void Ptracer::serve() {
    posted_.clear();
    std::unique_lock lock(mutex_);
    auto jobs = std::exchange(jobs_, {});
    lock.unlock();
    for (auto& job : jobs) job();
}

}  // namespace heaptap
