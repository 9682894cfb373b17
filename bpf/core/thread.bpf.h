// Scratch memory for one thread. Uprobe programs can be preempted, so nothing of theirs may be per CPU, and task
// storage can fail spuriously on 6.1.
#pragma once

#include "bpf/core/state.bpf.h"

enum { CACHED_REGIONS = 8 };

// A call of the allocator that may not have returned yet.
struct pending_call {
    union probe_cookie cookie;
    __u64 sp;              // at the entry, where the return address is; 0 if there is no call
    __u64 return_address;  // 0 where it was not worth reading
    __u64 frame_pointer;
    __u64 size;
    __u64 pointer;
    __u64 entered;
    __u32 window;
    __u32 interval;
    bool sampled;
    bool holds_old_block;  // taken from the table at the entry, since another thread may get its address at any time
    struct block_entry old_block;
};

struct stack_memory {
    struct stack_piece_event piece;
    __u64 words[STACK_PIECE_BYTES / 8];
    __u64 valid_from;  // words before this address were not read
};

struct thread_state {
    __u32 trace;
    __u32 mappings_version;
    __u32 verified_regions;  // a bit for each region known to be current
    __u32 next_region;
    struct pending_call outer;
    struct pending_call inner;  // made by a new-handler or a signal handler while `outer` is under way
    struct code_region regions[CACHED_REGIONS];
    struct code_region region;  // of the frame being walked
    struct stack_memory memory;
    struct stack_event walk;
    __u64 frames[MAX_FRAMES];  // directly after `walk`, and sent with it
};

HASH_MAP(threads, __u32, struct thread_state, MAX_THREADS);

static const struct thread_state kNewThread;

static __always_inline struct thread_state* current_thread(struct trace_slot* slot, __u32 tid) {
    struct thread_state* thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread && thread->trace == slot->trace) return thread;
    bpf_map_update_elem(&threads, &tid, &kNewThread, BPF_ANY);
    thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread) thread->trace = slot->trace;
    return thread;
}
