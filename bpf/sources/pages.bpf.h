// Attributes the growth of RSS to the stacks whose page faults cause it.
//
// Every fault adds what RSS has gained since the one before to a pool, and now and then one fault, chosen at random,
// claims the pool and has its stack walked. Measuring the gain counts huge pages and fault-around at their size, and
// faults that add nothing at nothing; choosing at random keeps a regular pattern of sites from aliasing.
#pragma once

#include "bpf/unwind/stack.bpf.h"

enum {
    CLAIM_ONE_IN = 64,
    // One fault adds at most a huge page, and each thread may be a fault ahead. More came from MAP_POPULATE or mlock.
    MAX_GAIN_PER_FAULT = 4 * HUGE_PAGE_PAGES,
};

static __always_inline void send_pages(void* context, struct trace_slot* slot, __u64 stack, __s64 pages) {
    struct pages_event event = {
        .header = event_header(EVENT_PAGES, slot->trace, bpf_ktime_get_ns()),
        .stack = stack,
        .bytes = pages << PAGE_SHIFT,
    };
    if (bpf_perf_event_output(context, &heap_events, BPF_F_CURRENT_CPU, &event, sizeof event)) {
        __sync_fetch_and_add(&slot->lost_pages, 1);
    }
}

static __always_inline __u64 fault_stack(struct bpf_perf_event_data* context, struct thread_state* thread) {
    begin_stack(thread, bpf_ktime_get_ns());
    // There are kernel frames only when a system call took the fault.
    const long bytes = bpf_get_stack(context, thread->frames, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
    for (long index = 0; index < MAX_KERNEL_FRAMES && index * 8 < bytes; index++) {
        thread->walk.stack = mix(thread->walk.stack, thread->frames[index]);
        thread->walk.depth++;
    }
    thread->walk.resume = interrupted_cursor(user_registers());
    return finish_stack(context, thread);
}

// Runs after the fault has been handled.
SEC("perf_event")
int on_page_fault(struct bpf_perf_event_data* context) {
    const __u32 index = bpf_get_attach_cookie(context);
    struct trace_slot* slot = bpf_map_lookup_elem(&trace_slots, &index);
    if (!slot) return 0;
    const struct task_struct* task = bpf_get_current_task_btf();
    const __s64 rss = batched_rss_pages(task->mm);
    const bool claims = random_number(slot, slot->faults++) % CLAIM_ONE_IN == 0;
    if (rss == slot->last_rss_pages && !(claims && slot->unclaimed_pages)) return 0;  // RSS moves in batches
    if (!is_traced(slot, task)) return 0;

    const __s64 before = __sync_lock_test_and_set(&slot->last_rss_pages, rss);
    const __s64 gain = before >= 0 ? rss - before : 0;
    __s64 claim = 0;
    if (gain > MAX_GAIN_PER_FAULT) {
        send_pages(context, slot, NO_STACK, gain);
    } else if (gain >= HUGE_PAGE_PAGES) {
        claim = gain;
    } else {
        if (gain > 0) __sync_fetch_and_add(&slot->unclaimed_pages, gain);
        if (claims) claim = __sync_lock_test_and_set(&slot->unclaimed_pages, 0);
    }
    if (claim <= 0) return 0;
    struct thread_state* thread = current_thread(slot, task->pid);
    send_pages(context, slot, thread ? fault_stack(context, thread) : NO_STACK, claim);
    return 0;
}
