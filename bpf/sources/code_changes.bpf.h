// Catches a traced process in the system calls that give it new code, before it can run any of it.
//
// A breakpoint is a change to the process's own copy of a page. A program that copies its code to huge pages copies the
// breakpoints too, and gets a fatal SIGTRAP when it hits one outside the probed file. So the process is stopped as the
// copy replaces the original, and the mender removes the breakpoints and continues it.
#pragma once

#include "bpf/arch/registers.bpf.h"
#include "bpf/core/task.bpf.h"
#include "bpf/sources/blocks.bpf.h"

// The first guarded address within the range, or 0.
static __always_inline __u64 guarded_address(const struct code_guard* guard, __u64 start, __u64 length) {
    for (__u32 index = 0; index < MAX_GUARDED_RANGES; index++) {
        const struct address_range* range = &guard->ranges[index];
        if (range->start < start + length && start < range->end) return start > range->start ? start : range->start;
    }
    return 0;
}

static long note_if_original(struct task_struct* task, struct vm_area_struct* vma, bool* original) {
    struct file* file = FIELD(vma, vm_file);
    *original = file && !(FIELD(vma, vm_flags) & VM_HUGETLB) && FIELD(FIELD(file, f_inode), i_nlink);
    return 0;
}

static __always_inline bool maps_file_code(const struct system_call* call) {
    return call->number == SYSCALL_MMAP && call->arguments[2] & PROT_EXEC && !(call->arguments[3] & MAP_ANONYMOUS);
}

static __always_inline bool allows_execution(const struct system_call* call) {
    return (call->number == SYSCALL_MPROTECT || call->number == SYSCALL_PKEY_MPROTECT) &&
           call->arguments[2] & PROT_EXEC;
}

static __always_inline bool replaces_guarded_code(const struct code_guard* guard, const struct system_call* call) {
    const __u64* arguments = call->arguments;
    if (call->number == SYSCALL_MREMAP)
        return arguments[3] & MREMAP_FIXED && guarded_address(guard, arguments[4], arguments[2]);
    const __u64 address = guarded_address(guard, arguments[0], arguments[1]);
    if (!address) return false;
    // glibc's loader passes MAP_DENYWRITE, so such a mapping is a new library in the place of an unloaded one.
    if (call->number == SYSCALL_MMAP) return (arguments[3] & (MAP_FIXED | MAP_DENYWRITE)) == MAP_FIXED;
    bool original = false;
    FIND_VMA(address, note_if_original, &original);
    return !original;
}

// A signal stops the task for its ptracer without a stop at every system call. Nothing else sends SIGCHLD with
// SI_KERNEL, and SIGCHLD is harmless if heaptap dies before it can suppress it.
static __always_inline void report_to_holder(struct task_struct* task) {
    if (!holder_pid || !BPF_CORE_READ(task, ptrace) || visible_pid(BPF_CORE_READ(task, parent)) != holder_pid) return;
    if (!(BPF_CORE_READ(task, blocked.sig[0]) & 1UL << (SIGCHLD - 1))) bpf_send_signal_thread(SIGCHLD);
}

static __always_inline struct trace_slot* guarded_slot(struct task_struct* task) {
    const __u32 pid = visible_pid(task);
    const struct code_guard* guard = bpf_map_lookup_elem(&code_guards, &pid);
    struct trace_slot* slot = guard ? bpf_map_lookup_elem(&trace_slots, &guard->slot) : NULL;
    return slot && slot->trace == guard->trace ? slot : NULL;
}

// Every process on the host comes here, so only a random few of the hits look their process up.
static __always_inline void count_lock_hit(void) {
    enum { COUNTED_ONE_IN = 64 };
    if (bpf_get_prandom_u32() % COUNTED_ONE_IN) return;
    struct trace_slot* slot = guarded_slot((void*)bpf_get_current_task());
    if (slot) __sync_fetch_and_add(&slot->lock_hits, COUNTED_ONE_IN);
}

// Runs before the system call changes anything. Its signals arrive as that call returns.
static __always_inline void before_mapping_change(void) {
    count_lock_hit();
    const struct system_call call = system_call_of(user_registers());
    if (!maps_file_code(&call) && !allows_execution(&call) && call.number != SYSCALL_MREMAP) return;
    struct task_struct* task = (void*)bpf_get_current_task();
    if (maps_file_code(&call)) report_to_holder(task);

    const __u32 pid = visible_pid(task);
    const struct code_guard* guard = bpf_map_lookup_elem(&code_guards, &pid);
    if (!guard || !replaces_guarded_code(guard, &call)) return;
    // A table, not an event: an event can be lost, and the process would then stay stopped.
    const struct stopped_mover mover = {.pid = pid, .trace = guard->trace, .slot = guard->slot};
    const __u32 thread = visible_tid(task);
    if (bpf_map_update_elem(&stopped_movers, &thread, &mover, BPF_ANY)) return;
    bpf_send_signal(SIGSTOP);
    raise_alarm(&mover_alarms);
}

// One of these two is loaded; see CodeHook in userspace/trace/kernel/features.h.
SEC("raw_tp/mmap_lock_start_locking")
int on_mmap_lock(void* context) {
    before_mapping_change();
    return 0;
}

SEC("kprobe")
int on_write_lock(void* context) {
    before_mapping_change();
    return 0;
}

// A child has the breakpoints of its parent.
static __always_inline void inherit_guard(__u32 parent_pid, __u32 pid) {
    const struct code_guard* guard = bpf_map_lookup_elem(&code_guards, &parent_pid);
    if (guard) bpf_map_update_elem(&code_guards, &pid, guard, BPF_ANY);
}

static __always_inline void drop_guard(__u32 pid) {
    if (bpf_map_lookup_elem(&code_guards, &pid)) bpf_map_delete_elem(&code_guards, &pid);
}

// A task gets its `utask` at its first uprobe hit, so a vfork child that has one has used its parent's heap.
static __always_inline void count_unseen_vfork_child(struct task_struct* task) {
    if (!links_skip_vfork_children || !BPF_CORE_READ(task, vfork_done) || !BPF_CORE_READ(task, utask)) return;
    struct trace_slot* slot = guarded_slot(task);
    if (slot && slot->meters[METER_HEAP].window && !slot->vfork_linked) count_loss(slot, LOSS_VFORK_CHILD);
}
