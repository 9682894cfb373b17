#include "trace/kernel/features.h"

#include <bpf/bpf.h>
#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <fcntl.h>
#include <linux/capability.h>
#include <sys/syscall.h>

#include <algorithm>
#include <array>
#include <memory>

#include "base/error.h"
#include "trace/kernel/uprobe_link.h"

namespace heaptap {
namespace {

using Btf = std::unique_ptr<btf, decltype(&btf__free)>;

bool has_capability(int capability) {
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, 2> sets{};
    return syscall(SYS_capget, &header, sets.data()) == 0 &&
           (sets.at(CAP_TO_INDEX(capability)).effective & CAP_TO_MASK(capability)) != 0;
}

void require_privileges() {
    if (has_capability(CAP_SYS_ADMIN)) return;
    const bool bpf = has_capability(CAP_BPF);
    const bool perfmon = has_capability(CAP_PERFMON);
    if (bpf && perfmon) return;
    const char* missing = bpf ? "CAP_PERFMON" : "CAP_BPF";
    throw CannotTrace(
        fmt::format("tracing needs {}{}, which this process lacks; run heaptap as root, for example with sudo", missing,
                    bpf || perfmon ? "" : " and CAP_PERFMON"));
}

Fd load_empty_program(bpf_prog_type type, int attach_type, int btf_id = 0) {
    const std::array<bpf_insn, 2> code{{{.code = BPF_ALU64 | BPF_MOV | BPF_K}, {.code = BPF_JMP | BPF_EXIT}}};
    bpf_prog_load_opts options{.sz = sizeof options};
    options.expected_attach_type = static_cast<bpf_attach_type>(attach_type);
    options.attach_btf_id = btf_id;
    return Fd(bpf_prog_load(type, nullptr, "Dual MIT/GPL", code.data(), code.size(), &options));
}

/// Tests for a link type by linking to a folder. A kernel that knows the type fails with EBADF, and attaches nothing.
int error_of_link_to_folder(LinkKind kind, int attach_type, Pid pid) {
    const Fd program = load_empty_program(BPF_PROG_TYPE_KPROBE, attach_type);
    const Fd folder(open("/", O_PATH | O_CLOEXEC));
    const std::array<ProbeSite, 1> sites{};
    return link_uprobes({.kind = kind, .program = program.get(), .file = folder.get(), .pid = pid}, sites).error;
}

ProbeMechanism best_mechanism() {
    const Pid self{getpid()};
    if (error_of_link_to_folder(LinkKind::Multi, kAttachUprobeMulti, self) != EBADF) return ProbeMechanism::PerfEvent;
    // Commit 46ba0e49b642 ("bpf: fix multi-uprobe PID filtering logic", Linux 6.10) made the pid filter match every
    // thread, not one. It also began to refuse negative pids.
    if (error_of_link_to_folder(LinkKind::Multi, kAttachUprobeMulti, Pid{-1}) != EINVAL)
        return ProbeMechanism::PerfEvent;
    const bool sessions = error_of_link_to_folder(LinkKind::Session, kAttachUprobeSession, self) == EBADF;
    return sessions ? ProbeMechanism::Session : ProbeMechanism::Multi;
}

ProbeMechanism chosen_mechanism() {
    const char* setting = secure_getenv("HEAPTAP_PROBES");
    const std::string_view limit = setting == nullptr ? "" : setting;
    if (limit == "perf") return ProbeMechanism::PerfEvent;
    if (limit == "multi") return std::min(best_mechanism(), ProbeMechanism::Multi);
    if (limit.empty() || limit == "session") return best_mechanism();
    throw UsageError("HEAPTAP_PROBES is '{}'; set it to perf, multi or session", limit);
}

/// 0 if there is no such tracepoint.
int tracepoint_arguments(const btf* types, const std::string& name) {
    const int id = btf__find_by_name_kind(types, ("btf_trace_" + name).c_str(), BTF_KIND_TYPEDEF);
    if (id < 0) return 0;
    const btf_type* pointer = btf__type_by_id(types, btf__type_by_id(types, id)->type);
    return btf_vlen(btf__type_by_id(types, pointer->type)) - 1;  // the first is the probe's own data
}

// arm64 loads fentry programs from Linux 5.5, but attaches them only from 6.4.
bool can_use_fentry(const btf* types, const char* name) {
    const int function = btf__find_by_name_kind(types, name, BTF_KIND_FUNC);
    const Fd program = function > 0 ? load_empty_program(BPF_PROG_TYPE_TRACING, BPF_TRACE_FENTRY, function) : Fd();
    return program && Fd(bpf_raw_tracepoint_open(nullptr, program.get()));
}

// Commit 3ca55ca225d7 ("exit: move and extend sched_process_exit() tracepoint", Linux 6.16) put the tracepoint before
// the release of the address space, and gave it a second argument.
RssHook best_rss_hook(const btf* types) {
    if (tracepoint_arguments(types, "sched_process_exit") >= 2) return RssHook::Tracepoints;
    if (can_use_fentry(types, "exit_mmap")) return RssHook::Fentry;
    return access("/sys/bus/event_source/devices/kprobe", F_OK) == 0 ? RssHook::Kprobe : RssHook::None;
}

// In kernels where the tracepoint has a third argument, it builds a cgroup path for each hit, in every process.
CodeHook best_code_hook(const btf* types, RssHook rss_hook) {
    const int arguments = tracepoint_arguments(types, "mmap_lock_start_locking");
    if (arguments != 2 && rss_hook == RssHook::Fentry) return CodeHook::Fentry;
    return arguments != 0 ? CodeHook::Tracepoint : CodeHook::Kprobe;
}

bool has_helpers(std::initializer_list<bpf_func_id> helpers) {
    return std::ranges::all_of(helpers, [](bpf_func_id helper) {
        return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, helper, nullptr) == 1;
    });
}

void require_programs() {
    if (!load_empty_program(BPF_PROG_TYPE_KPROBE, 0)) {
        if (errno == ENOSYS || errno == EINVAL || errno == E2BIG)
            throw CannotTrace(
                "this kernel has no BPF for probes; tracing needs Linux 5.10 or later, with CONFIG_BPF_EVENTS=y");
        throw CannotTrace(fmt::format(
            "the kernel refuses BPF programs ({}); heaptap needs CAP_BPF and CAP_PERFMON outside any user namespace, "
            "and a seccomp profile that allows bpf()",
            errno_text()));
    }
    if (!has_helpers({BPF_FUNC_ringbuf_output}))
        throw CannotTrace("this kernel's BPF is too old; tracing needs Linux 5.10 or later");
    // Only lockdown withholds this helper.
    if (!has_helpers({BPF_FUNC_probe_read_kernel})) {
        throw CannotTrace(
            "the kernel is locked down for confidentiality, which keeps BPF from reading its memory; boot it with "
            "lockdown=integrity");
    }
}

}  // namespace

KernelFeatures detect_features() {
    require_privileges();
    libbpf_set_print(nullptr);
    require_programs();
    const Btf types(btf__parse_raw("/sys/kernel/btf/vmlinux"), btf__free);
    if (!types) {
        throw CannotTrace(
            "this kernel publishes no BTF at /sys/kernel/btf/vmlinux; boot one built with CONFIG_DEBUG_INFO_BTF=y, as "
            "distribution kernels are, and in a container mount /sys");
    }
    const bool full = has_helpers({BPF_FUNC_loop, BPF_FUNC_find_vma, BPF_FUNC_get_attach_cookie, BPF_FUNC_task_pt_regs,
                                   BPF_FUNC_map_lookup_percpu_elem});
    const RssHook rss_hook = best_rss_hook(types.get());
    return {.probes = chosen_mechanism(),
            .rss_hook = rss_hook,
            .code_hook = best_code_hook(types.get(), rss_hook),
            .has_full_helpers = full,
            // Before BPF got its own allocator in Linux 6.1, a map without preallocation could deadlock the host.
            .tables_grow = btf__find_by_name_kind(types.get(), "bpf_mem_alloc", BTF_KIND_STRUCT) > 0};
}

std::vector<std::string> missing_capabilities_for_other_users() {
    std::vector<std::string> missing;
    if (!has_capability(CAP_SYS_PTRACE)) missing.emplace_back("CAP_SYS_PTRACE");
    if (!has_capability(CAP_DAC_READ_SEARCH) && !has_capability(CAP_DAC_OVERRIDE)) {
        missing.emplace_back("CAP_DAC_READ_SEARCH");
    }
    if (!has_capability(CAP_CHECKPOINT_RESTORE) && !has_capability(CAP_SYS_ADMIN)) {
        missing.emplace_back("CAP_CHECKPOINT_RESTORE");
    }
    return missing;
}

}  // namespace heaptap
