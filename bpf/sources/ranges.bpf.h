// Hooks the system calls that make pages resident without a fault, move them, or start a thread on them.
//
// While any process has its pages traced, every process on the host runs these hooks. So they first check the system
// call number in the task's saved registers.
#pragma once

#include "bpf/sources/pages.bpf.h"

enum {
    MAX_WITNESSED_MAPPING = 64 << 20,  // a larger mapping is a reservation that other code fills
    CREDIT_PER_MAPPING = 4,
};

static __always_inline __u64 whole_pages(__u64 bytes) { return (bytes + page_bytes() - 1) & -page_bytes(); }

static __always_inline void set_pages(struct pages_event* event, enum pages_kind kind, __u64 start, __u64 bytes) {
    event->kind = kind;
    event->address = start;
    event->range = (struct address_range){start & -page_bytes(), whole_pages(start + bytes)};
}

// True after mlockall(MCL_FUTURE).
static __always_inline bool locks_new_memory(void) {
    const struct mm_struct* mm = FIELD(current_task(), mm);
    return bpf_core_field_exists(mm->def_flags) && (FIELD(mm, def_flags) & (VM_LOCKED | VM_LOCKONFAULT)) == VM_LOCKED;
}

static __always_inline void describe_placement(const struct system_call* call, __u64 address,
                                               struct pages_event* event) {
    const __u64* arguments = call->arguments;
    if (call->number == SYSCALL_MREMAP) {
        set_pages(event, PAGES_MOVED, arguments[0], arguments[1] < arguments[2] ? arguments[1] : arguments[2]);
        event->address = address;
    } else if (arguments[2] != PROT_NONE && (arguments[3] & (MAP_POPULATE | MAP_LOCKED) || locks_new_memory())) {
        set_pages(event, PAGES_FILLED, address, arguments[1]);
    } else if (arguments[2] != PROT_NONE && arguments[3] & MAP_ANONYMOUS && arguments[1] <= MAX_WITNESSED_MAPPING) {
        set_pages(event, PAGES_MAPPED, address, arguments[1]);
    }
}

// To align a mapping for huge pages, the kernel looks for a gap one huge page longer: see __thp_get_unmapped_area.
static __always_inline void describe_gap(const struct system_call* call, __u64 address,
                                         const struct vm_unmapped_area_info* gap, struct pages_event* event) {
    if ((call->number != SYSCALL_MMAP && call->number != SYSCALL_MREMAP) || (__s64)address < 0) return;
    const __u64 bytes = whole_pages(call->number == SYSCALL_MMAP ? call->arguments[1] : call->arguments[2]);
    const __u64 huge_page_bytes = huge_page_pages() << page_shift;
    if (BPF_CORE_READ(gap, length) == bytes + huge_page_bytes) address = (address | (huge_page_bytes - 1)) + 1;
    describe_placement(call, address, event);
}

// Handles the system calls whose arguments give the address.
static __always_inline void describe_call(const struct system_call* call, bool writes, struct pages_event* event) {
    const __u64* arguments = call->arguments;
    if (call->number == SYSCALL_MADVISE && (arguments[2] == MADV_POPULATE_READ || arguments[2] == MADV_POPULATE_WRITE))
        set_pages(event, PAGES_COMPLETED, arguments[0], arguments[1]);
    if (!writes) return;
    if (call->number == SYSCALL_MMAP && arguments[3] & (MAP_FIXED | MAP_FIXED_NOREPLACE)) {
        describe_placement(call, arguments[0], event);
    } else if (call->number == SYSCALL_MREMAP && arguments[3] & MREMAP_FIXED) {
        describe_placement(call, arguments[4], event);
    } else if (call->number == SYSCALL_MLOCK || (call->number == SYSCALL_MLOCK2 && !arguments[2])) {
        set_pages(event, PAGES_COMPLETED, arguments[0], arguments[1]);
    } else if (call->number == SYSCALL_BRK && locks_new_memory()) {
        const __u64 end = whole_pages(FIELD(FIELD(current_task(), mm), brk));
        if (arguments[0] > end) set_pages(event, PAGES_FILLED, end, arguments[0] - end);
    }
}

static __always_inline void describe_thread(const struct system_call* call, struct task_struct* child,
                                            struct pages_event* event) {
    event->thread = BPF_CORE_READ(child, pid);
    if (event->thread == BPF_CORE_READ(child, tgid)) return;
    event->kind = PAGES_THREAD;
    if (call->number == SYSCALL_CLONE) event->range = (struct address_range){0, call->arguments[1]};
    if (call->number != SYSCALL_CLONE3) return;
    __u64 stack[2] = {};  // its lowest address and its size
    bpf_probe_read_user(stack, sizeof stack, (void*)call->arguments[0] + CLONE_ARGS_STACK);
    event->range = (struct address_range){stack[0], stack[0] + stack[1]};
}

// Windows may always close before a job ends and so miss its faults. Between them, a few mmap calls become witnesses.
static __always_inline bool is_wanted(struct trace_slot* slot, const struct pages_event* event) {
    const bool in_window = slot->meters[METER_FAULTS].window;
    if (event->kind != PAGES_MAPPED) return in_window;
    if (in_window || slot->pages.counts_faulted || slot->pages.credit <= CREDIT_PER_MAPPING) return false;
    slot->pages.credit -= CREDIT_PER_MAPPING;
    return true;
}

static __always_inline void report_range(void* context, struct pages_event* event) {
    if (event->range.end <= event->range.start) return;
    const struct task_struct* task = current_task();
    struct trace_slot* slot = slot_in(&page_traces, task);
    if (!slot || !is_wanted(slot, event)) return;

    const __u64 start = bpf_ktime_get_ns();
    event->level = slot->pages.level;
    if (event->kind == PAGES_FILLED && slot->pages.counts_faulted) {
        event->faulted_bytes = event->range.end - event->range.start;
        // Keeps the next fault from counting these pages as its own gain.
        if (slot->last_rss_pages >= 0) __sync_fetch_and_add(&slot->last_rss_pages, event->faulted_bytes >> page_shift);
    }
    struct thread_state* thread = event->kind == PAGES_MOVED ? NULL : current_thread(slot, FIELD(task, pid));
    if (thread) {
        begin_stack(thread, slot, start);
        thread->walk.resume = system_call_cursor(user_registers());
        event->stack = finish_stack(context, thread);
    }
    send_pages(context, slot, event);
    charge(&slot->meters[METER_FAULTS], time_since(start));
}

static __always_inline bool may_concern_pages(__u64 number) {
    return number == SYSCALL_MMAP || number == SYSCALL_MREMAP || number == SYSCALL_BRK || number == SYSCALL_MADVISE ||
           number == SYSCALL_MLOCK || number == SYSCALL_MLOCK2 || number == SYSCALL_CLONE || number == SYSCALL_CLONE3;
}

// Attached to sched_process_fork, mmap_lock_start_locking and vm_unmapped_area, and tells them apart by the first
// argument. With a program for each, the verifier would check the stack walk three times at every start.
SEC("raw_tp")
int on_range(struct bpf_raw_tracepoint_args* context) {
    const struct system_call call = system_call_of(user_registers());
    if (!may_concern_pages(call.number)) return 0;
    const __u64 first = context->args[0];
    const __u64 second = context->args[1];
    struct task_struct* task = (void*)bpf_get_current_task();
    struct pages_event event = {};
    if (first == (__u64)task) {
        describe_thread(&call, (void*)second, &event);
    } else if ((__s64)first < 0) {  // an address in the kernel
        describe_call(&call, second, &event);
    } else {
        describe_gap(&call, first, (void*)second, &event);
    }
    report_range(context, &event);
    return 0;
}

// The fallback for mmap_lock_start_locking; see CodeHook in userspace/trace/kernel/features.h.
SEC("kprobe")
int on_range_lock(void* context) {
    const struct system_call call = system_call_of(user_registers());
    if (!may_concern_pages(call.number)) return 0;
    struct pages_event event = {};
    describe_call(&call, true, &event);
    report_range(context, &event);
    return 0;
}
