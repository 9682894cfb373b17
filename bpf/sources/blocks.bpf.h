// The table of live blocks, and the events that tell user space of its changes.
#pragma once

#include "bpf/core/state.bpf.h"

static __always_inline void count_loss(struct trace_slot* slot, enum loss_reason reason) {
    __sync_fetch_and_add(&slot->lost[reason], 1);
}

static __always_inline void count_blocks(struct trace_slot* slot, __s64 change) {
    __sync_fetch_and_add(&slot->blocks, change);
    __sync_fetch_and_add(&blocks_in_use, change);
}

// Adds an event that did not fit the perf buffer to its site's counters. The order of events is lost, but no bytes.
static __noinline void spill(struct trace_slot* slot, const struct block_event* event) {
    static const struct spill_entry kNothing;
    const struct spill_key key = {.trace = event->header.subject, .stack = event->block.stack};
    struct spill_entry* totals = bpf_map_lookup_elem(&spills, &key);
    if (!totals && slot->spilled_sites < MAX_SPILLED_SITES / 2) {  // the rest is for other traces
        if (!bpf_map_update_elem(&spills, &key, &kNothing, BPF_NOEXIST)) __sync_fetch_and_add(&slot->spilled_sites, 1);
        totals = bpf_map_lookup_elem(&spills, &key);
    }
    if (!totals) return count_loss(slot, LOSS_BUFFER_FULL);

    const __u64 count = block_count(&event->block);
    const __u64 weight = block_weight(&event->block);
    if (event->header.kind == EVENT_ALLOCATION) {
        __sync_fetch_and_add(&totals->allocated_blocks, count);
        __sync_fetch_and_add(&totals->allocated_bytes, weight);
    }
    if (event->header.kind == EVENT_FREE || event->block.untracked) {
        __sync_fetch_and_add(&totals->freed_blocks, count);
        __sync_fetch_and_add(&totals->freed_bytes, weight);
    }
    __sync_fetch_and_add(&slot->spilled, 1);
}

static __always_inline void send_block(void* context, struct trace_slot* slot, struct block_event* event) {
    if (bpf_perf_event_output(context, &heap_events, BPF_F_CURRENT_CPU, event, sizeof *event)) spill(slot, event);
}

static __always_inline void send_free(void* context, struct trace_slot* slot, __u64 address,
                                      const struct block_entry* block, __u64 time) {
    struct block_event event = {.header = event_header(EVENT_FREE, slot->trace, time), .address = address};
    event.block = *block;
    send_block(context, slot, &event);
}

// Removes the block from the table, into `block`. False if it is not there.
static __always_inline bool take_block(struct trace_slot* slot, __u64 address, struct block_entry* block) {
    const struct block_key key = {.trace = slot->trace, .address = address};
    const struct block_entry* entry = bpf_map_lookup_elem(&blocks, &key);
    if (!entry) return false;
    *block = *entry;
    if (bpf_map_delete_elem(&blocks, &key)) return false;
    count_blocks(slot, -1);
    return true;
}

// The last eighth of the table is reserved for images with few blocks, so that one image cannot crowd out the others.
static __always_inline bool within_share(const struct trace_slot* slot) {
    return blocks_in_use < block_capacity - (block_capacity >> 3) || slot->blocks < block_capacity >> 6;
}

static __noinline bool put_block(void* context, struct trace_slot* slot, __u64 address, struct block_entry* block) {
    const struct block_key key = {.trace = slot->trace, .address = address};
    long error = within_share(slot) ? bpf_map_update_elem(&blocks, &key, block, BPF_NOEXIST) : -1;
    struct block_entry earlier;
    if (error && take_block(slot, address, &earlier)) {
        // The allocator has handed the address out again, which proves that we missed a free.
        send_free(context, slot, address, &earlier, block->born);
        error = bpf_map_update_elem(&blocks, &key, block, BPF_NOEXIST);
    }
    if (error) {
        count_loss(slot, LOSS_BLOCK_TABLE_FULL);
        return false;
    }
    count_blocks(slot, 1);
    return true;
}
