// Holds a starting heaptap at a chosen system call, so that a test of a race has one right outcome.
#pragma once

#include <linux/bpf.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <array>
#include <functional>
#include <optional>

#include "base/error.h"
#include "puppet.h"

namespace heaptap::test {

struct StartupStage {
    const char* name;
    std::uint64_t call;
    std::optional<std::uint64_t> first_argument;
};

/// All come before heaptap first lists the processes.
constexpr std::array<StartupStage, 3> kStartupStages{{{"loading programs", SYS_bpf, BPF_MAP_CREATE},
                                                      {"opening perf buffers", SYS_perf_event_open},
                                                      {"attaching to tracepoints", SYS_bpf, BPF_RAW_TRACEPOINT_OPEN}}};

/// A heaptap that has yet to start.
class HeldHeaptap : public Child {
  public:
    explicit HeldHeaptap(const Arguments& arguments)
        : Child(joined({"sh", "-c", R"(read -r _ && exec "$@")", "sh", heaptap_path()}, arguments)) {}

    /// Starts it, runs `action` when it first reaches `stage`, and lets it go on.
    void at(const StartupStage& stage, const std::function<void()>& action) {
        if (ptrace(PTRACE_SEIZE, pid(), 0, PTRACE_O_TRACESYSGOOD) != 0) throw Error("ptrace: {}", errno_text());
        ptrace(PTRACE_INTERRUPT, pid(), 0, 0);
        send("\n");
        for (int status = 0; waitpid(pid(), &status, 0) == pid() && WIFSTOPPED(status);) {
            const bool in_call = WSTOPSIG(status) == (SIGTRAP | 0x80);
            if (in_call && has_reached(stage)) {
                action();
                ptrace(PTRACE_DETACH, pid(), 0, 0);
                return;
            }
            ptrace(PTRACE_SYSCALL, pid(), 0, in_call || WSTOPSIG(status) == SIGTRAP ? 0 : WSTOPSIG(status));
        }
        throw Error("heaptap ended before {}:\n{}", stage.name, err());
    }

  private:
    [[nodiscard]] bool has_reached(const StartupStage& stage) const {
        __ptrace_syscall_info call{};
        ptrace(PTRACE_GET_SYSCALL_INFO, pid(), sizeof call, &call);
        return call.op == PTRACE_SYSCALL_INFO_ENTRY && call.entry.nr == stage.call &&
               call.entry.args[0] == stage.first_argument.value_or(call.entry.args[0]);
    }
};

}  // namespace heaptap::test
