// Attributes memory to the stacks whose page faults make it resident, in two ways.
//
// Bytes ever faulted: every fault adds the RSS gain since the previous fault to a pool, and a randomly chosen fault
// claims the pool. So a fault that gains nothing weighs nothing, and sampling does not alias with a program that maps
// one address again and again.
//
// Bytes still resident: every fault that maps a sampled page (page_sampling.h) is reported with its address, and user
// space checks pagemap later.
#pragma once

#include "bpf/core/cost.bpf.h"
#include "bpf/sources/page_sampling.h"
#include "bpf/unwind/stack.bpf.h"

enum {
    CLAIM_ONE_IN = 64,
    CHARGE_ONE_IN = 16,
    // A fault adds at most one huge page, and other threads may add theirs. A larger gain is MAP_POPULATE or mlock.
    MAX_HUGE_PAGES_PER_FAULT = 4,
    FAULT_AROUND_SHIFT = 16,  // the default of fault_around_bytes
    // For this many faults after the count of file pages has risen, a fault may well be on a file.
    FILE_FAULTS_SUSPECTED = 64,
    MIN_FAULT_AROUND_GAIN = 4,
    PERF_SAMPLE_PAGE_SIZE = 1 << 22,
};

static __always_inline void send_pages(void* context, struct trace_slot* slot, struct pages_event* event) {
    event->header = event_header(EVENT_PAGES, slot->trace, bpf_ktime_get_ns());
    if (bpf_perf_event_output(context, &heap_events, BPF_F_CURRENT_CPU, event, sizeof *event)) {
        __sync_fetch_and_add(&slot->lost_pages, 1);
    }
}

static __always_inline __u64 fault_stack(struct bpf_perf_event_data* context, const struct trace_slot* slot,
                                         struct thread_state* thread, __u64 time) {
    begin_stack(thread, slot, time);
    add_kernel_frames(context, thread);  // there are none unless a system call took the fault
    thread->walk.resume = interrupted_cursor(user_registers());
    return finish_stack(context, thread);
}

// Whether the aligned group of 2^`round` pages around `page` holds a sampled one. Global, so it is verified once.
__noinline int holds_sampled_page(__u32 seed, __u64 page, __u32 round, __u32 level) {
    for (__u32 step = 0; step < MAX_PAGE_LEVEL && round < level; step++, round++) {
        if (!wins_round(seed, page, round)) return false;
    }
    return true;
}

// Returns how many pages RSS has gained since the last fault, and tracks the growth of file pages.
static __always_inline __s64 note_rss(struct trace_slot* slot, struct rss_pages rss) {
    struct page_sampler* sampler = &slot->pages;
    if (rss.all == slot->last_rss_pages) return 0;  // RSS moves in batches
    const __s64 file_gain = rss.file - sampler->last_file_pages;
    if (file_gain > 0) {
        sampler->reads_files =
            file_gain >= (__u64)((__u32)slot->faults - sampler->file_gain_at) * MIN_FAULT_AROUND_GAIN;
        sampler->file_gain_at = slot->faults;
    }
    sampler->last_file_pages = rss.file;
    const __s64 before = EXCHANGE(&slot->last_rss_pages, rss.all);
    return before >= 0 ? rss.all - before : 0;
}

// Returns the pages that this fault claims.
static __always_inline __s64 claim_pool(void* context, struct trace_slot* slot, __s64 gain) {
    if (gain > MAX_HUGE_PAGES_PER_FAULT * huge_page_pages()) {
        struct pages_event event = {.faulted_bytes = gain << page_shift};
        send_pages(context, slot, &event);
        return 0;
    }
    if (gain >= huge_page_pages()) return gain;
    if (gain > 0) __sync_fetch_and_add(&slot->unclaimed_pages, gain);
    const bool claims = slot->unclaimed_pages && random_number(slot, slot->faults) % CLAIM_ONE_IN == 0;
    return claims ? EXCHANGE(&slot->unclaimed_pages, 0) : 0;
}

// Linux 6.3 and later fill in a perf sample before they run its program ("perf/core: Call perf_prepare_sample() before
// running BPF"). On older ones the only sign is the gain in RSS, which an munmap since the last fault can hide.
static __always_inline bool mapped_huge_page(struct bpf_perf_event_data* context, __s64 gain) {
    const struct perf_sample_data* sample = BPF_CORE_READ((struct bpf_perf_event_data_kern*)context, data);
    if (!bpf_core_field_exists(sample->sample_flags) || !(BPF_CORE_READ(sample, sample_flags) & PERF_SAMPLE_PAGE_SIZE))
        return gain >= huge_page_pages() && gain <= MAX_HUGE_PAGES_PER_FAULT * huge_page_pages();
    return BPF_CORE_READ(sample, data_page_size) >= huge_page_pages() << page_shift;
}

static __always_inline struct address_range aligned_range(__u64 address, __u64 pages) {
    const __u64 start = address & -(pages << page_shift);
    return (struct address_range){start, start + (pages << page_shift)};
}

struct fault_around {
    struct address_range range;
    bool reads_files;
    bool happened;
};

// Only read faults on a file map the pages around them. The kernel does not say if a fault was a read, so this guesses.
static long clip_fault_around(struct task_struct* task, struct vm_area_struct* vma, struct fault_around* around) {
    const struct address_range mapping = {FIELD(vma, vm_start), FIELD(vma, vm_end)};
    around->happened = FIELD(vma, vm_file) && (around->reads_files || !(FIELD(vma, vm_flags) & VM_WRITE));
    if (around->range.start < mapping.start) around->range.start = mapping.start;
    if (around->range.end > mapping.end) around->range.end = mapping.end;
    return 0;
}

// Sets the event's range to the pages that the fault mapped, if they include a sampled page.
static __always_inline void find_sampled_range(struct bpf_perf_event_data* context, struct trace_slot* slot, __s64 gain,
                                               struct pages_event* event) {
    struct page_sampler* sampler = &slot->pages;
    const __u64 page = event->address >> page_shift;
    const __u32 around_level = FAULT_AROUND_SHIFT - page_shift;
    const bool follows_small_page = page == sampler->last_page + 1 && page & (huge_page_pages() - 1);
    // Before Linux 6.2 the file page count lags by up to 64 faults, so also look for the stride of fault-around.
    const bool may_be_on_file = page == sampler->last_page + (1 << around_level) ||
                                (__u32)slot->faults - sampler->file_gain_at < FILE_FAULTS_SUSPECTED;
    sampler->last_page = page;
    if (!follows_small_page && mapped_huge_page(context, gain)) {
        event->range = aligned_range(event->address, huge_page_pages());
        return;
    }
    if (!follows_small_page && may_be_on_file && holds_sampled_page(slot->seed, page, around_level, event->level)) {
        struct fault_around around = {aligned_range(event->address, 1 << around_level), sampler->reads_files};
        FIND_VMA(event->address, clip_fault_around, &around);
        if (around.happened) {
            event->range = around.range;
            return;
        }
    }
    if (holds_sampled_page(slot->seed, page, 0, event->level)) event->range = aligned_range(event->address, 1);
}

// Raises the level in BPF, since a burst of faults would be over before user space could thin the sample.
static __always_inline void spend_credit(struct page_sampler* sampler) {
    if (--sampler->credit > 0 || sampler->level >= CHEAP_PAGE_LEVEL) return;
    sampler->level++;
    sampler->credit = PAGE_SAMPLES_PER_LEVEL;
}

// Runs after the fault has been handled.
SEC("perf_event")
int on_page_fault(struct bpf_perf_event_data* context) {
    const struct task_struct* task = current_task();
    struct trace_slot* slot = slot_in(&page_traces, task);
    if (!slot || is_repeated_fault(task)) return 0;
    struct meter* meter = &slot->meters[METER_FAULTS];
    if (++slot->faults % CHARGE_ONE_IN == 0) charge(meter, (__u64)CHARGE_ONE_IN * slot->pages.fault_ns);
    if (!meter->window) return 0;

    const __s64 gain = note_rss(slot, batched_rss_pages(FIELD(task, mm)));
    struct pages_event event = {.kind = PAGES_TOUCHED, .address = context->addr, .level = slot->pages.level};
    if (slot->pages.counts_faulted) event.faulted_bytes = claim_pool(context, slot, gain) << page_shift;
    find_sampled_range(context, slot, gain, &event);
    if (!event.range.end && !event.faulted_bytes) return 0;

    const __u64 start = bpf_ktime_get_ns();
    if (event.range.end) spend_credit(&slot->pages);
    event.thread = FIELD(task, pid);
    event.stack_pointer = interrupted_cursor(user_registers()).sp;
    struct thread_state* thread = current_thread(slot, FIELD(task, pid));
    if (thread) event.stack = fault_stack(context, slot, thread, start);
    send_pages(context, slot, &event);
    charge(meter, time_since(start));
    return 0;
}
