// Walks a user stack once, hashing as it goes, and sends its frames only the first time it is seen.
#pragma once

#include "bpf/arch/registers.bpf.h"
#include "bpf/runtimes/runtimes.bpf.h"
#include "bpf/unwind/code.bpf.h"
#include "bpf/unwind/step.h"

enum { FRAMES_PER_STEP = 3 };

// Reads from `address` to the end of its piece. A piece never crosses a page, so it is readable whole or not at all.
static __noinline bool load_stack_piece(struct stack_memory* memory, __u64 address) {
    const __u64 skipped = address % STACK_PIECE_BYTES & ~7ULL;
    __u64 bytes = STACK_PIECE_BYTES - skipped;
    memory->piece.address = address - skipped;
    memory->valid_from = address;
    barrier_var(bytes);
    if (bytes > STACK_PIECE_BYTES) return false;
    // The verifier adds the maximum offset to the maximum length; the members after `words` make room for that.
    if (!bpf_probe_read_user((void*)memory->words + skipped, bytes, (void*)address)) return true;
    memory->valid_from = ~0ULL;
    return false;
}

static __always_inline bool read_stack_word(struct stack_memory* memory, __u64 address, __u64* word) {
    if (address % 8) return false;
    const bool loaded = address >= memory->valid_from && address - memory->piece.address < STACK_PIECE_BYTES;
    if (!loaded && !load_stack_piece(memory, address)) return false;
    *word = memory->words[address % STACK_PIECE_BYTES / 8];
    return true;
}

// Returns whether the walk is over.
static __always_inline bool walk_frame(struct thread_state* thread) {
    struct stack_event* walk = &thread->walk;
    __u64 depth = walk->depth;
    barrier_var(depth);
    if (depth >= MAX_FRAMES || (HAS_LINK_REGISTER && walk->resume.sp >= thread->last_sp)) return true;

    const __u64 address = cursor_code_address(&walk->resume);
    if (!region_holds(&thread->region, address)) {
        walk->end = enter_region(thread, address);
        if (walk->end != STACK_CONTINUES) return true;
    }
    const struct code_region* region = &thread->region;
    __u64 frame = FRAME_JIT | address;
    unwind_rule rule = RULE_NONE;
    if (region->module.id) {
        frame = make_frame(region->module.id, address - region->start + region->file_offset);
        rule = rule_for(&region->module, frame);
    }
    if (rule == RULE_NONE && thread->runtimes) {
        thread->runtime_frame = frame;
        rule = identify_generated_frame(thread);
        frame = thread->runtime_frame;
    }
    thread->frames[depth] = frame;
    walk->depth = depth + 1;
    walk->stack = mix(walk->stack, frame);
    walk->end = unwind_step(&walk->resume, rule, &thread->memory);
    return walk->end != STACK_CONTINUES;
}

// Returns whether the walk is over. Global, so it is verified once. A call costs about one frame, so it walks several.
__noinline int walk_frames(thread_handle handle) {
    struct thread_state* thread = thread_of(handle);
#pragma nounroll
    for (int frame = 0; frame < FRAMES_PER_STEP; frame++) {
        if (!thread || walk_frame(thread)) return 1;
    }
    return 0;
}

static long walk_on(__u32 step, struct walk_context* context) { return walk_frames(handle_of(context->thread)) != 0; }

// Walks from thread->walk.resume, and advances that cursor.
static __always_inline void walk_native(struct thread_state* thread, __u64 last_sp) {
    struct walk_context context = {.thread = thread};
    if (!mappings_unchanged(thread)) thread->verified_regions = 0;
    thread->region.start = thread->region.end = 0;
    thread->memory.valid_from = ~0ULL;
    thread->last_sp = last_sp;
    REPEAT(MAX_FRAMES / FRAMES_PER_STEP, walk_on, &context);
}

// A range of stack memory that is sent to user space to finish a deferred walk.
struct stack_copy {
    struct thread_state* thread;
    void* program_context;
    __u64 start;
    __u64 top;  // ignored if below `start`, as on a coroutine's stack
};

static long send_stack_piece(__u32 index, struct stack_copy* copy) {
    struct stack_memory* memory = &copy->thread->memory;
    const __u64 first = copy->start - copy->start % STACK_PIECE_BYTES;
    const __u64 address = first + (__u64)index * STACK_PIECE_BYTES;
    if ((first <= copy->top && address > copy->top) || !load_stack_piece(memory, address)) return 1;
    return bpf_perf_event_output(copy->program_context, &heap_events, BPF_F_CURRENT_CPU, &memory->piece,
                                 sizeof memory->piece + sizeof memory->words) != 0;
}

struct signal_frame_search {
    __u64 base;  // of the alternate stack
    __u64 size;
    __u64 interrupted_sp;
};

// The ucontext of the first handler is near the top of the alternate stack, at a multiple of 16, and records that
// stack's own base and size.
static long try_signal_frame(__u32 step, struct signal_frame_search* search) {
    enum { UCONTEXT_STACK_BASE = 16, UCONTEXT_STACK_SIZE = 32 };
    const __u64 frame = ((search->base + search->size) & ~15ULL) - (__u64)step * 16 - UCONTEXT_SP;
    __u64 words[(UCONTEXT_STACK_SIZE - UCONTEXT_STACK_BASE) / 8 + 1] = {};
    bpf_probe_read_user(words, sizeof words, (void*)(frame + UCONTEXT_STACK_BASE));
    if (words[0] != search->base || words[sizeof words / 8 - 1] != search->size) return frame <= search->base;
    bpf_probe_read_user(&search->interrupted_sp, sizeof search->interrupted_sp, (void*)(frame + UCONTEXT_SP));
    return 1;
}

// The stack pointer from before the first handler on an alternate stack, or 0. Global, so it is verified once.
__noinline __u64 find_interrupted_sp(__u64 base, __u64 size) {
    struct signal_frame_search search = {.base = base, .size = size};
    REPEAT(MAX_SIGNAL_FRAME_BYTES / 16, try_signal_frame, &search);
    return search.interrupted_sp;
}

static __always_inline void send_stack_memory(void* program_context, struct thread_state* thread) {
    const struct task_struct* task = current_task();
    struct stack_copy copy = {.thread = thread, .program_context = program_context, .start = thread->walk.resume.sp};
    const __u64 base = FIELD(task, sas_ss_sp);
    const __u64 size = FIELD(task, sas_ss_size);
    if (copy.start - base < size) {
        copy.top = base + size;
        REPEAT(MAX_STACK_PIECES, send_stack_piece, &copy);
        copy.start = find_interrupted_sp(base, size);
    }
    // The C libraries put a thread's TLS just above its stack.
    copy.top = FIELD(task, pid) == FIELD(task, tgid) ? FIELD(FIELD(task, mm), start_stack) : thread_pointer(task);
    REPEAT(MAX_STACK_PIECES, send_stack_piece, &copy);
}

// Begins a stack. The caller may add kernel frames before it calls finish_stack.
static __always_inline void begin_stack(struct thread_state* thread, const struct trace_slot* slot, __u64 time) {
    thread->runtimes = slot->runtimes;
    thread->walk.interpreter_end = STACK_CONTINUES;
    thread->walk.header = event_header(EVENT_STACK, thread->trace, time);
    thread->walk.stack = mix(0, thread->trace);
    thread->walk.depth = 0;
    thread->walk.unknown_file = 0;
}

static __always_inline void add_kernel_frames(void* program_context, struct thread_state* thread) {
    const long bytes = bpf_get_stack(program_context, thread->frames, MAX_KERNEL_FRAMES * sizeof(__u64), 0);
    for (long index = 0; index < MAX_KERNEL_FRAMES && index * 8 < bytes; index++) {
        thread->walk.stack = mix(thread->walk.stack, thread->frames[index]);
        thread->walk.depth++;
    }
}

// Walks from thread->walk.resume, sends the stack unless user space already has it, and returns its id.
static __always_inline __u64 finish_stack(void* program_context, struct thread_state* thread) {
    struct stack_event* walk = &thread->walk;
    walk_native(thread, ~0ULL);
    if (walk->end == STACK_CONTINUES) walk->end = STACK_DEPTH_LIMIT;
    append_interpreted_frames(program_context, thread);

    const bool deferred = walk->end == STACK_DEFERRED;
    if (deferred) {
        walk->stack = mix(mix(walk->stack, walk->header.time), walk->resume.sp) | STACK_ID_SINGLE_USE;
        thread->memory.piece.header = event_header(EVENT_STACK_PIECE, thread->trace, walk->header.time);
        thread->memory.piece.stack = walk->stack;
        send_stack_memory(program_context, thread);
    } else {
        walk->stack = mix(walk->stack, walk->end) & ~STACK_ID_SINGLE_USE;
    }
    __u64* sent = sent_place(walk->stack);
    if (*sent == walk->stack) return walk->stack;

    __u64 depth = walk->depth;
    barrier_var(depth);
    if (depth > MAX_FRAMES + MAX_PYTHON_FRAMES) return NO_STACK;
    bpf_get_current_comm(walk->thread_name, sizeof walk->thread_name);
    if (bpf_perf_event_output(program_context, &heap_events, BPF_F_CURRENT_CPU, walk, sizeof *walk + depth * 8)) {
        return deferred ? NO_STACK : walk->stack;  // the next allocation here tries again
    }
    if (!deferred) *sent = walk->stack;
    // Wake user space to open the file while it still can.
    if (walk->unknown_file) wake_user_space(program_context, walk->header.time);
    return walk->stack;
}
