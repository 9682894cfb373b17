// Scratch memory for one thread. Uprobe programs can be preempted, so nothing of theirs may be per CPU, and task
// storage can fail spuriously on 6.1.
#pragma once

#include "bpf/helpers/helpers.bpf.h"

enum { CACHED_REGIONS = 8, OBJECT_WORDS = 32, FRAME_WINDOW_WORDS = 64, SENT_BITS = 17 };

// A call of the allocator that may not have returned yet.
struct pending_call {
    union probe_cookie cookie;
    __u64 sp;              // its call_position; 0 if there is no call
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
    union {
        struct stack_piece_event piece;
        struct code_piece_event code_piece;
    };
    __u64 words[STACK_PIECE_BYTES / 8];
    __u64 valid_from;  // words before this address were not read
};

// On the stack, the verifier would follow these values round each loop.
struct python_cursor {
    __u64 state;  // the thread's PyThreadState, when last seen
    __u64 next_interpreter;
    __u64 next_frame;
    __u32 frames_left;
    __u32 next_piece;  // of the code object that is being sent
    __u64 unsent;      // its hash, or 0
    __u64 text;        // what is left to send of a part of a code object
    __u64 text_bytes;
    __u64 object[OBJECT_WORDS];  // the start of a code object
    __u64 window_start;
    __u64 window_end;
    __u64 window[FRAME_WINDOW_WORDS];  // a copy of the memory between those two, which has the current frame
};

struct thread_state {
    __u32 trace;
    __u32 key;  // in `threads`, or 0 in `kernel_scratch`
    __u32 mappings_version;
    __u32 verified_regions;  // a bit for each region known to be current
    __u32 next_region;
    __u64 runtimes;
    __u64 last_sp;        // with a link register, a walk ends at this stack pointer
    __u64 runtime_frame;  // what a runtime's walker has made of the current frame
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

// For walks from inside the kernel's allocator, since the thread's own may be in use by the program that this one has
// interrupted. The kernel runs a tracepoint's program only once at a time on each CPU.
SIZED_MAP(kernel_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, 0, sizeof(struct thread_state), 1);

// How a global function is told of a thread. Linux 5.10 passes them no pointers.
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

// The ids of the stacks and code objects that user space has. A collision only sends one again, so this never fills and
// needs no cleaning.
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
    const __u32 trace = thread->trace;  // Linux 6.1 takes no key from the memory of a global function's argument
    return bpf_map_lookup_elem(&runtimes, &trace);
}
