#include "trace/kernel/self_test.h"

#include <fcntl.h>
#include <link.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <array>
#include <atomic>

#include "base/error.h"
#include "base/wakeup.h"
#include "system/arch/cpu.h"
#include "system/arch/stand_ins.h"
#include "trace/kernel/probe_links.h"

namespace heaptap {
namespace {

using StandIn = void* (*)(std::uint64_t);

std::uint64_t file_offset_of(StandIn function) {
    auto place = reinterpret_cast<std::uint64_t>(function);
    dl_iterate_phdr(
        [](dl_phdr_info* program, std::size_t, void* data) {
            auto& address = *static_cast<std::uint64_t*>(data);
            for (const Elf64_Phdr& segment : std::span(program->dlpi_phdr, program->dlpi_phnum)) {
                const std::uint64_t into = address - program->dlpi_addr - segment.p_vaddr;
                if (segment.p_type != PT_LOAD || into >= segment.p_filesz) continue;
                address = segment.p_offset + into;
                break;
            }
            return 1;  // the executable comes first
        },
        &place);
    return place;
}

ProbeSite site_of(StandIn function, probe_operation operation, bool return_probe) {
    probe_cookie cookie{};
    cookie.slot = kSelfTestSlot;
    cookie.operation = operation;
    cookie.pointer = cookie.size = raw(register_of(Argument::First));
    cookie.count = NO_REGISTER;
    cookie.return_probe = return_probe ? 1 : 0;
    cookie.emulated = function != heaptap_stepped_free ? 1 : 0;
    cookie.leaf = 1;
    return {.file_offset = file_offset_of(function), .cookie = cookie.bits};
}

void link_own_code(LinkKeeper& keeper, const Programs& programs, Pid pid, std::span<const ProbeSite> sites) {
    trace_slot& slot = programs.slots()[kSelfTestSlot];
    // `blocks = 1` makes each free do its table look-up, as in a traced process.
    slot = {.interval = 1, .calibrating = 1, .round_trip_ns = 1, .blocks = 1};
    slot.meters[METER_HEAP] = {.alarm_ns = ~0ULL, .window = 1};
    const Fd self(open("/proc/self/exe", O_RDONLY | O_CLOEXEC));
    const int error = link_probes(keeper, programs, kSelfTestLinks, pid, self.get(), sites);
    if (error == EACCES || error == EPERM) {
        throw CannotTrace(
            fmt::format("cannot place a uprobe ({}); this kernel wants CAP_SYS_ADMIN for that", errno_text(error)));
    }
    if (error != 0)
        throw CannotTrace(
            fmt::format("cannot place a uprobe ({}); the kernel needs CONFIG_UPROBE_EVENTS=y", errno_text(error)));
}

/// Calls a probed function under a seccomp allow-list that, like older real ones, lacks the uretprobe system call.
[[noreturn]] void call_under_filter(const Wakeup& start) {
    prctl(PR_SET_DUMPABLE, 0);
    pollfd wait{.fd = start.fd(), .events = POLLIN};
    constexpr int kPatienceMs = 60'000;
    poll(&wait, 1, kPatienceMs);
    std::array<sock_filter, 4> code{{
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit_group, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
    }};
    const sock_fprog filter{.len = code.size(), .filter = code.data()};
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter);
    heaptap_filtered_malloc(1);
    while (true) syscall(SYS_exit_group, 0);
}

TrapCosts measure_one_round(trace_slot& slot) {
    static constexpr int kCalls = 8;
    const auto cost_of = [](const auto& call) {
        const Instant start = now();
        for (int count = 0; count < kCalls; count++) call();
        return (now() - start) / kCalls;
    };
    Duration round_trips{};
    const Duration emulated = cost_of([] { heaptap_emulated_free(1); });
    const Duration stepped = cost_of([] { heaptap_stepped_free(1); });
    const Duration with_return = cost_of([&] {
        heaptap_emulated_malloc(1);
        round_trips += Duration(std::atomic_ref(slot.last_round_trip_ns).load());
    });
    return {.emulated = emulated,
            .stepped = stepped,
            .return_trap = std::max(with_return - emulated, Duration::zero()),
            .round_trip = round_trips / kCalls};
}

}  // namespace

bool return_probes_kill_under_seccomp(LinkKeeper& keeper, const Programs& programs) {
    const Wakeup start;
    const pid_t child = fork();
    if (child < 0) throw Error("cannot fork: {}", errno_text());
    if (child == 0) call_under_filter(start);
    int status = 0;
    const auto finish = [&] {
        start.ring();
        TEMP_FAILURE_RETRY(waitpid(child, &status, 0));
    };
    try {
        link_own_code(keeper, programs, Pid{child}, std::array{site_of(heaptap_filtered_malloc, PROBE_ALLOCATE, true)});
    } catch (const Error&) {
        finish();
        throw;
    }
    finish();
    return status != 0;
}

void probe_stand_ins(LinkKeeper& keeper, const Programs& programs, bool with_return_probe) {
    link_own_code(
        keeper, programs, Pid{getpid()},
        std::array{site_of(heaptap_emulated_free, PROBE_FREE, false), site_of(heaptap_stepped_free, PROBE_FREE, false),
                   site_of(heaptap_emulated_malloc, PROBE_ALLOCATE, with_return_probe)});
}

TrapCosts measure_trap_costs(const Programs& programs) {
    std::array<TrapCosts, 7> rounds{};
    for (TrapCosts& round : rounds) round = measure_one_round(programs.slots()[kSelfTestSlot]);
    TrapCosts medians;
    for (const auto part : TrapCosts::kParts) {
        std::ranges::sort(rounds, {}, part);
        medians.*part = rounds[rounds.size() / 2].*part;
    }
    return medians;
}

}  // namespace heaptap
