// Include helpers.bpf.h instead.
#pragma once

#include "bpf/core/state.bpf.h"

// Reads a member through a pointer derived from current_task(), user_registers() or FIND_VMA.
#define FIELD(pointer, member) ((pointer)->member)

// Calls `step(index, context)` up to `count` times, until it returns non-zero.
#define REPEAT(count, step, context) bpf_loop(count, step, context, 0)
enum { MAX_REPEATS = 1 << 23 };

// Calls `visit(task, vma, context)` with the current task's mapping at an address. Returns 0, -ENOENT if there is none,
// or another error while the mappings are being changed.
#define FIND_VMA(address, visit, context) bpf_find_vma(current_task(), address, visit, context, 0)

// Returns the previous value. In basic.bpf.h the fetch is not atomic, so two callers may get the same value.
#define FETCH_AND_ADD(counter, amount) __sync_fetch_and_add(counter, amount)
#define EXCHANGE(place, value) __sync_lock_test_and_set(place, value)

static __always_inline struct task_struct* current_task(void) { return bpf_get_current_task_btf(); }
static __always_inline const struct pt_regs* user_registers(void) { return (void*)bpf_task_pt_regs(current_task()); }
static __always_inline __u64 cookie_of_probe(void* context) { return bpf_get_attach_cookie(context); }
static __always_inline __u32 new_image_id(void) { return __sync_fetch_and_add(&last_image_id, 1) + 1; }

// Whether another perf event has just reported the same page fault.
static __always_inline bool is_repeated_fault(const struct task_struct* task) { return false; }

// From Linux 6.13 a program gets a per-CPU stack, which a preempting thread overwrites. A program that contains a tail
// call is exempt, so each uprobe program contains one that never runs.
static __always_inline void keep_stack_on_thread(void* context, void* programs) {
    if (never) bpf_tail_call(context, programs, 0);
}
