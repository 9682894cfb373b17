// Per-thread scratch memory, in a hash map. Uprobe programs can be preempted, so they cannot use per-CPU memory, and
// task storage can fail spuriously on Linux 6.1.
#pragma once

#include "bpf/helpers/helpers.bpf.h"

enum { CACHED_REGIONS = 8, OBJECT_WORDS = 32, FRAME_WINDOW_WORDS = 64, SENT_BITS = 17 };

// A call of the allocator that may not have returned yet.
struct pending_call {
    union probe_cookie cookie;
    __u64 sp;              // its call_position; 0 if there is no call
    __u64 return_address;  // 0 if it was not read at the entry
    __u64 frame_pointer;
    __u64 size;
    __u64 pointer;
    __u64 entered;
    __u32 window;
    __u32 interval;
    bool sampled;
    bool holds_old_block;  // removed from the table at entry, since another thread may get its address at any time
    struct block_entry old_block;
};

struct stack_memory {
    union {
        struct stack_piece_event piece;
        struct code_piece_event code_piece;
    };
    __u64 words[STACK_PIECE_BYTES / 8];
    __u64 valid_from;  // words before this address were not read
};

// Kept off the BPF stack, where the verifier would track these values through every loop iteration.
struct python_cursor {
    __u64 state;  // the thread's PyThreadState, when last seen
    __u64 next_interpreter;
    __u64 next_frame;
    __u32 frames_left;
    __u32 next_piece;  // of the code object that is being sent
    __u64 unsent;      // that object's hash, or 0 if none is being sent
    __u64 text;        // the address of the unsent rest of the current part
    __u64 text_bytes;
    __u64 object[OBJECT_WORDS];  // a copy of the start of a code object
    __u64 window_start;
    __u64 window_end;
    __u64 window[FRAME_WINDOW_WORDS];  // a copy of [window_start, window_end), which holds the current frame
};

struct thread_state {
    __u32 trace;
    __u32 key;  // in `threads`, or 0 in `kernel_scratch`
    __u32 mappings_version;
    __u32 verified_regions;  // a bit for each region known to be current
    __u32 next_region;
    __u64 runtimes;
    __u64 last_sp;        // with a link register, a walk ends at this stack pointer
    __u64 runtime_frame;  // the current frame, as a runtime's walker has encoded it
    struct python_cursor python;
    struct pending_call outer;
    struct pending_call inner;  // made by a new-handler or a signal handler while `outer` is under way
    struct code_region regions[CACHED_REGIONS];
    struct code_region region;  // of the frame being walked
    struct stack_memory memory;
    struct stack_event walk;
    __u64 frames[MAX_FRAMES + MAX_PYTHON_FRAMES];  // directly after `walk`, and sent with it
};

HASH_MAP(threads, __u32, struct thread_state, MAX_THREADS);

// For walks inside the kernel's page allocator, which may have interrupted a program that uses the thread's own state.
// The kernel runs a tracepoint's program only once at a time on each CPU.
SIZED_MAP(kernel_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, 0, sizeof(struct thread_state), 1);

// How a thread is passed to a global function. On Linux 5.10, global functions cannot take pointers.
#ifdef BASIC_HELPERS
typedef __u32 thread_handle;
static __always_inline thread_handle handle_of(const struct thread_state* thread) { return thread->key; }
static __always_inline struct thread_state* thread_of(thread_handle key) {
    return key ? bpf_map_lookup_elem(&threads, &key) : bpf_map_lookup_elem(&kernel_scratch, &key);
}
#else
typedef struct thread_state* thread_handle;
static __always_inline thread_handle handle_of(struct thread_state* thread) { return thread; }
static __always_inline struct thread_state* thread_of(thread_handle thread) { return thread; }
#endif

// For the steps of REPEAT, whose context must be on the stack.
struct walk_context {
    struct thread_state* thread;
    void* program_context;
};

static const struct thread_state kNewThread;

// The ids of the stacks and code objects already sent to user space. A collision only causes a resend, so this cache
// never fills and needs no cleaning.
static __u64 sent_ids[1 << SENT_BITS];

static __always_inline __u64* sent_place(__u64 id) { return &sent_ids[id >> (64 - SENT_BITS)]; }

static __always_inline struct thread_state* current_thread(struct trace_slot* slot, __u32 tid) {
    struct thread_state* thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread && thread->trace == slot->trace) return thread;
    bpf_map_update_elem(&threads, &tid, &kNewThread, BPF_ANY);
    thread = bpf_map_lookup_elem(&threads, &tid);
    if (!thread) return NULL;
    thread->trace = slot->trace;
    thread->key = tid;
    return thread;
}

static __always_inline const struct runtime_layout* runtime_of(const struct thread_state* thread) {
    const __u32 trace = thread->trace;  // Linux 6.1 rejects a map key inside a global function's argument
    return bpf_map_lookup_elem(&runtimes, &trace);
}
