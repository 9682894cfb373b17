#include "trace/tracer/command/startup_hold.h"

#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <future>

#include "base/error.h"
#include "system/arch/cpu.h"
#include "system/process/mappings.h"
#include "system/process/proc_files.h"
#include "system/process/ptracer.h"

namespace heaptap {
namespace {

constexpr int kSyscallStop = SIGTRAP | 0x80;

/// Whether dynamic loaders make this system call. musl's loader is also its libc, so the address of a call alone does
/// not show that loading is over.
bool loaders_make(std::uint64_t system_call) {
    constexpr std::array kCalls{
        SYS_read,
        SYS_pread64,
        SYS_openat,
        SYS_close,
        SYS_fstat,
        SYS_newfstatat,
        SYS_lseek,
        SYS_mmap,
        SYS_mprotect,
        SYS_munmap,
        SYS_brk,
        SYS_faccessat,
        SYS_fcntl,
        SYS_readlinkat,
        SYS_getcwd,
        SYS_uname,
        SYS_set_tid_address,
        SYS_set_robust_list,
        SYS_rseq,
        SYS_prlimit64,
        SYS_getrandom,
        SYS_getpid,
        SYS_writev,
    };
    const auto number = static_cast<int>(system_call);
    return std::ranges::count(kCalls, number) + std::ranges::count(kLoaderCallsOfThisCpu, number) != 0;
}

__ptrace_syscall_info syscall_info(Pid pid) {
    __ptrace_syscall_info info{};
    ptrace(PTRACE_GET_SYSCALL_INFO, raw(pid), sizeof info, &info);
    return info;
}

/// Whether this is the signal that bpf/sources/code_changes.bpf.h sends when a thread maps code.
bool has_mapped_code(Pid thread, int signal) {
    siginfo_t details{};
    return signal == SIGCHLD && ptrace(PTRACE_GETSIGINFO, raw(thread), nullptr, &details) == 0 &&
           details.si_code == SI_KERNEL;
}

bool is_stop_signal(int signal) {
    return signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU;
}

}  // namespace

StartupHold::StartupHold(Tracer& tracer, Pid child, Reach reach, const Signals& children)
    : tracer_(tracer), child_(child), reach_(reach) {
    long options = PTRACE_O_TRACEEXEC | PTRACE_O_TRACESYSGOOD;
    if (reach == Reach::Descendants) options |= PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    std::promise<int> seized;
    std::future<int> outcome = seized.get_future();
    thread_ =
        std::jthread([this, options, &children, promise = std::move(seized)](const std::stop_token& stop) mutable {
            const int error = ptrace(PTRACE_SEIZE, raw(child_), nullptr, options) == 0 ? 0 : errno;
            promise.set_value(error);
            if (error == 0) attend(stop, children);
        });
    if (const int error = outcome.get()) {
        throw Error(
            "cannot hold the command until its probes are in place ({}); ptrace must be allowed, and not in use on "
            "heaptap. Or start the command yourself and use `heaptap attach`",
            errno_text(error));
    }
}

std::optional<int> StartupHold::let_go() {
    thread_.request_stop();
    wake_.ring();
    if (thread_.joinable()) thread_.join();
    return child_status_;
}

void StartupHold::attend(const std::stop_token& stop, const Signals& children) {
    while (!stop.stop_requested() && !done_) {
        int status = 0;
        const Pid thread{waitpid(-1, &status, WNOHANG | __WALL | __WNOTHREAD)};
        if (raw(thread) <= 0) {
            wait_readable({children.fd(), wake_.fd(), tracer_.ptracer().fd()}, kForever);
            tracer_.ptracer().serve();
            while (children.take()) continue;
        } else if (WIFSTOPPED(status)) {
            handle_stop(thread, status);
        } else {
            loading_.erase(thread);
            if (thread == child_) child_status_ = status;
        }
    }
}

void StartupHold::handle_stop(Pid thread, int status) {
    const int event = status >> 16;
    long signal = 0;
    if (event == PTRACE_EVENT_STOP && is_stop_signal(WSTOPSIG(status))) {
        ptrace(PTRACE_LISTEN, raw(thread), nullptr, nullptr);  // stays stopped until SIGCONT, as it would untraced
        return;
    }
    if (event == PTRACE_EVENT_STOP) {
        const bool is_process = syscall(SYS_tgkill, raw(thread), raw(thread), 0) == 0 || errno != ESRCH;
        if (is_process) tracer_.prepare_held(thread);
    } else if (event == PTRACE_EVENT_EXEC) {
        begin_loading(thread);
    } else if (WSTOPSIG(status) == kSyscallStop) {
        follow_loader(thread);
    } else if (event == 0 && has_mapped_code(thread, WSTOPSIG(status))) {
        if (!loading_.contains(thread)) tracer_.prepare_held(thread);
    } else if (event == 0) {
        signal = WSTOPSIG(status);
    }
    ptrace(loading_.contains(thread) ? PTRACE_SYSCALL : PTRACE_CONT, raw(thread), nullptr, signal);
}

// The first instruction is in the loader, or in a static program. There `follow_loader` ends after a call or two.
void StartupHold::begin_loading(Pid pid) {
    tracer_.prepare_held(pid);
    const std::uint64_t entry = syscall_info(pid).instruction_pointer;
    Loading& loading = loading_[pid] = {};
    for (const Mapping& mapping : read_mappings(pid).value_or(std::vector<Mapping>())) {
        if (mapping.start <= entry && entry < mapping.end) loading = {.start = mapping.start, .end = mapping.end};
    }
}

void StartupHold::follow_loader(Pid pid) {
    Loading& loading = loading_[pid];
    const __ptrace_syscall_info info = syscall_info(pid);
    if (info.op != PTRACE_SYSCALL_INFO_ENTRY) {
        if (std::exchange(loading.mapping_code, false)) tracer_.prepare_held(pid);
        return;
    }
    constexpr int kMaxSystemCalls = 20'000;  // a bound for a static program that only makes loader-like calls
    const bool in_loader = loading.start <= info.instruction_pointer && info.instruction_pointer < loading.end;
    if (in_loader && loaders_make(info.entry.nr) && ++loading.system_calls < kMaxSystemCalls) {
        loading.mapping_code = info.entry.nr == SYS_mmap && (info.entry.args[2] & PROT_EXEC) != 0;
        return;
    }
    loading_.erase(pid);
    done_ = reach_ == Reach::FirstProgram;
}

}  // namespace heaptap
