// Attributes kernel memory to the stacks that made the kernel allocate pages: for slabs, pipes, sockets and page
// tables, and on request for shared memory and the page cache.
//
// A slab cache takes new pages when it grows, but not when objects merely come and go. So the page allocator's
// tracepoints see growth, and fire hundreds of times less often than kmalloc's, which every process would pay for.
#pragma once

#include "bpf/core/cost.bpf.h"
#include "bpf/unwind/stack.bpf.h"

enum { MAX_KERNEL_LEVEL = 20, KERNEL_SAMPLES_PER_LEVEL = 32 };

struct kernel_page {
    struct spill_key site;
    __u64 bytes;  // the sample's weight
};

HASH_MAP(kernel_traces, __u32, __u32, MAX_TRACES);                    // from a pid to its slot
HASH_MAP(kernel_pages, __u64, struct kernel_page, MAX_KERNEL_PAGES);  // by the address of the struct page
HASH_MAP(kernel_sites, struct spill_key, struct kernel_site, MAX_KERNEL_SITES);

// The kernel keeps its own pages and user pages in different pageblocks, of 512 pages or more. Most frees are of user
// pages, and one cached byte per block rules them out without a hash look-up.
static __u8 block_had_sample[1 << 16];

static __always_inline __u8* sample_mark(__u64 address) {
    enum { STRUCT_PAGE_SHIFT = 6, PAGES_IN_BLOCK_SHIFT = 9 };
    return &block_had_sample[(address >> (STRUCT_PAGE_SHIFT + PAGES_IN_BLOCK_SHIFT)) % sizeof block_had_sample];
}

// An interrupt runs on its own stack, and its allocations are not the task's.
static __always_inline bool runs_on_task_stack(void* context, const struct task_struct* task) {
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &context);
    const __u64 offset = address - (__u64)BPF_CORE_READ(task, stack);
    return offset < MAX_KERNEL_STACK_BYTES || offset < page_bytes();
}

static __always_inline void name_transferred_file(struct kernel_site* site, const struct task_struct* task) {
    const struct system_call call = system_call_of(user_registers());
    const struct fdtable* table = BPF_CORE_READ(task, files, fdt);
    if (!transfers_with_first_argument(call.number) || (__u32)call.arguments[0] >= BPF_CORE_READ(table, max_fds))
        return;
    const struct file* file = NULL;
    bpf_probe_read_kernel(&file, sizeof(void*), BPF_CORE_READ(table, fd) + (__u32)call.arguments[0]);
    const struct dentry* entry = BPF_CORE_READ(file, f_path.dentry);
    bpf_probe_read_kernel_str(site->file, sizeof site->file, BPF_CORE_READ(entry, d_name.name));
    if (BPF_CORE_READ(entry, d_parent) != entry)
        bpf_probe_read_kernel_str(site->folder, sizeof site->folder, BPF_CORE_READ(entry, d_parent, d_name.name));
}

static __always_inline __u64 kernel_stack(void* context, const struct trace_slot* slot, __u64 time) {
    const __u32 only = 0;
    struct thread_state* thread = bpf_map_lookup_elem(&kernel_scratch, &only);
    if (!thread) return NO_STACK;
    if (thread->trace != slot->trace) {
        for (int index = 0; index < CACHED_REGIONS; index++)
            thread->regions[index].start = thread->regions[index].end = 0;
        thread->trace = slot->trace;
    }
    begin_stack(thread, slot, time);
    add_kernel_frames(context, thread);
    const struct pt_regs* regs = user_registers();
    thread->walk.resume = (__s64)system_call_of(regs).number >= 0 ? system_call_cursor(regs) : interrupted_cursor(regs);
    return finish_stack(context, thread);
}

// Not inlined, so that its locals do not add to the BPF stack during the walk.
static __noinline bool keep_kernel_page(__u64 address, const struct kernel_page* page, __u32 mobility) {
    struct kernel_site* site = bpf_map_lookup_elem(&kernel_sites, &page->site);
    if (!site) {
        struct kernel_site first = {.mobility = mobility};
        if (mobility == PAGE_MOVABLE) name_transferred_file(&first, current_task());
        bpf_map_update_elem(&kernel_sites, &page->site, &first, BPF_NOEXIST);
        site = bpf_map_lookup_elem(&kernel_sites, &page->site);
    }
    *sample_mark(address) = 1;
    if (!site || bpf_map_update_elem(&kernel_pages, &address, page, BPF_ANY)) return false;
    __sync_fetch_and_add(&site->allocated_bytes, page->bytes);
    __sync_fetch_and_add(&site->live_bytes, page->bytes);
    __sync_fetch_and_add(&site->live_samples, 1);
    return true;
}

SEC("raw_tp/mm_page_alloc")
int on_kernel_page(struct bpf_raw_tracepoint_args* context) {
    const __u64 address = context->args[0];
    const __u32 order = context->args[1];
    const __u32 mobility = context->args[3];
    const bool is_movable = mobility == PAGE_MOVABLE;
    if (!address || (is_movable && context->args[2] & GFP_ZERO)) return 0;  // a process's own new page
    const struct task_struct* task = current_task();
    struct trace_slot* slot = slot_in(&kernel_traces, task);
    if (!slot || (is_movable && !slot->kernel.wants_movable)) return 0;

    __u32* level = is_movable ? &slot->kernel.level[1] : &slot->kernel.level[0];
    __s32* credit = is_movable ? &slot->kernel.credit[1] : &slot->kernel.credit[0];
    const __u32 skipped = *level > order ? *level - order : 0;
    if (random_number(slot, ++slot->kernel.count) & ((1U << skipped) - 1) || !runs_on_task_stack(context, task))
        return 0;
    if (--*credit <= 0 && *level < MAX_KERNEL_LEVEL) {
        ++*level;
        *credit = KERNEL_SAMPLES_PER_LEVEL;
    }

    const __u64 start = bpf_ktime_get_ns();
    const struct kernel_page page = {.site = {.trace = slot->trace, .stack = kernel_stack(context, slot, start)},
                                     .bytes = 1ULL << (page_shift + order + skipped)};
    if (!keep_kernel_page(address, &page, mobility)) __sync_fetch_and_add(&slot->kernel.lost, 1);
    charge(&slot->meters[METER_FAULTS], time_since(start));
    return 0;
}

// May run in any task, or in an interrupt.
SEC("raw_tp/mm_page_free")
int on_kernel_page_free(struct bpf_raw_tracepoint_args* context) {
    const __u64 address = context->args[0];
    if (!*sample_mark(address)) return 0;
    const struct kernel_page* page = bpf_map_lookup_elem(&kernel_pages, &address);
    if (!page) return 0;
    struct kernel_site* site = bpf_map_lookup_elem(&kernel_sites, &page->site);
    if (site) {
        __sync_fetch_and_add(&site->live_bytes, -page->bytes);
        __sync_fetch_and_add(&site->live_samples, -1);
    }
    bpf_map_delete_elem(&kernel_pages, &address);
    return 0;
}
