// Replacements for the helpers that Linux 5.10 lacks. Include helpers.bpf.h instead.
#pragma once

#include "bpf/core/state.bpf.h"

#define FIELD(pointer, member)                                          \
    ({                                                                  \
        const typeof((pointer)->member)* place_ = &(pointer)->member;   \
        typeof((void)0, *place_) value_;                                \
        bpf_probe_read_kernel(&value_, sizeof(typeof(value_)), place_); \
        value_;                                                         \
    })

// The verifier follows every iteration, so a large step must do its work in a global function, which is verified once.
#define REPEAT(count, step, context) \
    _Pragma("nounroll") for (__u32 round_ = 0; round_ < (count); round_++) if (step(round_, context)) break
enum { MAX_REPEATS = 320 };

#define FIND_VMA(address, visit, context)                     \
    ({                                                        \
        struct vm_area_struct* vma_ = (void*)vma_at(address); \
        if (vma_) visit(current_task(), vma_, context);       \
        vma_ ? 0 : reason_for_no_vma();                       \
    })

#define FETCH_AND_ADD(counter, amount)                 \
    ({                                                 \
        const typeof(*(counter)) before_ = *(counter); \
        __sync_fetch_and_add(counter, amount);         \
        before_;                                       \
    })
#define EXCHANGE(place, value)                     \
    ({                                             \
        const typeof(*(place)) before_ = *(place); \
        *(place) = (value);                        \
        before_;                                   \
    })

static __always_inline struct task_struct* current_task(void) { return (void*)bpf_get_current_task(); }

// The saved user registers are at the top of the task's kernel stack, which is 16 KiB or one page, whichever is larger.
static __always_inline const struct pt_regs* user_registers(void) {
    const __u64 stack_bytes = page_bytes() > 16384 ? page_bytes() : 16384;
    return FIELD(current_task(), stack) + stack_bytes - bpf_core_type_size(struct pt_regs___kernel);
}

// Searches the VMA tree without the mmap lock. A concurrent change can hide a mapping, but a result is validated.
__noinline __u64 vma_at(__u64 address) {
    enum { MAX_TREE_DEPTH = 40 };
    const struct mm_struct* mm = FIELD(current_task(), mm);
    const struct rb_node* node = FIELD(mm, mm_rb.rb_node);
#pragma nounroll
    for (int depth = 0; node && depth < MAX_TREE_DEPTH; depth++) {
        const struct vm_area_struct* vma = (void*)node - bpf_core_field_offset(struct vm_area_struct, vm_rb);
        if (address < FIELD(vma, vm_start)) {
            node = FIELD(node, rb_left);
        } else if (address >= FIELD(vma, vm_end)) {
            node = FIELD(node, rb_right);
        } else {
            return FIELD(vma, vm_mm) == mm ? (__u64)vma : 0;
        }
    }
    return 0;
}

static __always_inline long reason_for_no_vma(void) {
    const struct mm_struct* mm = FIELD(current_task(), mm);
    return FIELD(mm, mmap_lock.count.counter) & RWSEM_WRITER_LOCKED ? -EBUSY : -ENOENT;
}

// Old kernels run the programs with preemption off, so no other task can overwrite this CPU's notes.
static __always_inline struct cpu_notes* own_notes(void) {
    const __u32 only = 0;
    return bpf_map_lookup_elem(&cpu_notes, &only);
}

// Each probe has a stub program that stores its cookie and tail-calls ours: see userspace/trace/kernel/cookie_stub.h.
static __always_inline __u64 cookie_of_probe(void* context) {
    const struct cpu_notes* notes = own_notes();
    return notes ? notes->cookie : 0;
}

// Two CPUs may read the same number, but only one can insert it in the table. Returns 0 if every attempt loses.
static __always_inline __u32 new_image_id(void) {
    enum { MAX_ATTEMPTS = 8 };
    for (int attempt = 0; attempt < MAX_ATTEMPTS; attempt++) {
        __sync_fetch_and_add(&last_image_id, 1);
        const __u32 id = *(volatile __u32*)&last_image_id;
        if (!bpf_map_update_elem(&recent_image_ids, &id, &id, BPF_NOEXIST)) return id;
    }
    return 0;
}

// A perf event cannot be limited to one process's threads, so a child's fault fires its parent's event and its own.
static __always_inline bool is_repeated_fault(const struct task_struct* task) {
    struct cpu_notes* notes = own_notes();
    const __u64 fault = (FIELD(task, min_flt) + FIELD(task, maj_flt)) << 32 | FIELD(task, pid);
    return notes && EXCHANGE(&notes->last_fault, fault) == fault;
}

static __always_inline void keep_stack_on_thread(void* context, void* programs) {}
