// Appends CPython's frames to a stack. A code object can be freed at any time, so its name, file and table of lines are
// copied out the first time that it is seen.
#pragma once

#include "bpf/arch/x86_64/registers.bpf.h"
#include "bpf/core/thread.bpf.h"

enum { MAX_THREAD_SEARCH_STEPS = 2048, MAX_CODE_PIECES = 34 };

struct python_walk {
    void* program_context;
    struct thread_state* thread;
    const struct python_layout* python;
};

static __always_inline bool read_object(struct thread_state* thread, __u64 address, __u64 bytes) {
    barrier_var(bytes);
    return bytes <= sizeof thread->python.object && !bpf_probe_read_user(thread->python.object, bytes, (void*)address);
}

// With the following bytes of its word above it.
static __always_inline __u64 member_at(const struct thread_state* thread, __u64 offset) {
    return thread->python.object[offset / 8 % OBJECT_WORDS] >> offset % 8 * 8;
}

// From 3.11 a frame lies just above its caller's, so one read brings several. It stays within the frame's own page.
static __always_inline bool read_frame(struct python_cursor* cursor, __u64 address, __u64 frame_bytes) {
    const __u64 end = address + frame_bytes;
    if (address % 8 || end < address) return false;
    if (cursor->window_start <= address && end <= cursor->window_end) return true;
    const __u64 page = address >> PAGE_SHIFT << PAGE_SHIFT;
    cursor->window_start = end - page > sizeof cursor->window ? (end - sizeof cursor->window + 7) & ~7ULL : page;
    cursor->window_end = end;
    __u64 bytes = end - cursor->window_start;
    barrier_var(bytes);
    return bytes <= sizeof cursor->window && !bpf_probe_read_user(cursor->window, bytes, (void*)cursor->window_start);
}

static __always_inline __u64 frame_member(const struct python_cursor* cursor, __u64 frame, __u64 offset) {
    return cursor->window[(frame - cursor->window_start + offset) / 8 % FRAME_WINDOW_WORDS] >> offset % 8 * 8;
}

// The innermost frame of a PyThreadState, if that is this thread's. pthread_self() is the thread pointer.
static __always_inline __u64 own_frame(const struct python_layout* python, __u64 state) {
    if (read_user_word(state + python->thread_id) != thread_pointer(bpf_get_current_task_btf())) return 0;
    const __u64 frame = read_user_word(state + python->current_frame);
    return python->has_c_frame ? read_user_word(frame + python->frame_in_c_frame) : frame;
}

static long try_next_thread(__u32 step, struct python_walk* walk) {
    struct thread_state* thread = walk->thread;
    const struct python_layout* python = walk->python;
    if (thread->python.state) {
        thread->python.state = read_user_word(thread->python.state + python->next_thread);
    } else {
        const __u64 interpreter = thread->python.next_interpreter;
        if (!interpreter) return 1;
        thread->python.state = read_user_word(interpreter + python->first_thread);
        thread->python.next_interpreter = read_user_word(interpreter + python->next_interpreter);
    }
    thread->python.next_frame = own_frame(python, thread->python.state);
    return thread->python.next_frame != 0;
}

static __always_inline void begin_string(struct thread_state* thread, const struct python_layout* python,
                                         __u64 string) {
    const __u64 length = string + python->object_header_bytes;
    const __u32 state = (__u32)read_user_word(length + 16) >> python->string_kind_shift;
    thread->memory.code_piece.character_bytes = state & 7;
    thread->python.text = string + python->ascii_header_bytes;
    // Other text than ASCII has room for a copy in UTF-8 before it, and until 3.12 for one in wchar_t.
    if (!(state & 16)) thread->python.text += python->minor_version < 12 ? 24 : 16;
    thread->python.text_bytes = read_user_word(length) * (state & 7);
}

// Of the code object in thread->python.object. Names are cut at one piece.
static long send_code_piece(__u32 step, struct python_walk* walk) {
    struct thread_state* thread = walk->thread;
    const struct python_layout* python = walk->python;
    struct code_piece_event* piece = &thread->memory.code_piece;
    piece->part = step < CODE_LINES ? step : CODE_LINES;
    if (step < CODE_LINES) {
        begin_string(thread, python, member_at(thread, step == CODE_NAME ? python->name : python->file));
    } else if (step == CODE_LINES) {
        const __u64 length = member_at(thread, python->lines) + python->object_header_bytes;
        thread->python.text = length + 16;  // past the hash
        thread->python.text_bytes = read_user_word(length);
    }
    __u64 bytes = thread->python.text_bytes;
    if (bytes > STACK_PIECE_BYTES) bytes = STACK_PIECE_BYTES;
    barrier_var(bytes);
    if (bytes > STACK_PIECE_BYTES) return 1;
    piece->bytes = bpf_probe_read_user(thread->memory.words, bytes, (void*)thread->python.text) ? 0 : bytes;
    thread->python.text += bytes;
    thread->python.text_bytes -= bytes;
    if (bpf_perf_event_output(walk->program_context, &heap_events, BPF_F_CURRENT_CPU, piece, sizeof *piece + bytes)) {
        piece->code = 0;
        return 1;
    }
    return step >= CODE_LINES && !(piece->bytes && thread->python.text_bytes);
}

// A hash of the last 16 bytes, if it is ASCII.
static __always_inline __u64 end_of_string(const struct python_layout* python, __u64 string) {
    const __u64 length = read_user_word(string + python->object_header_bytes);
    __u64 last[2] = {};
    __u64 bytes = length < sizeof last ? length : sizeof last;
    barrier_var(bytes);
    if (bytes <= sizeof last)
        bpf_probe_read_user(last, bytes, (void*)(string + python->ascii_header_bytes + length - bytes));
    return mix(mix(length, last[0]), last[1]);
}

// Returns the id of the code object at `address`, or 0 if there is none. Another one may have had that address before.
static __always_inline __u64 identify_code(struct python_walk* walk, __u64 address) {
    struct thread_state* thread = walk->thread;
    const struct python_layout* python = walk->python;
    if (!read_object(thread, address, python->code_bytes)) return 0;
    if (member_at(thread, python->object_header_bytes - 8) != python->code_type) return 0;
    const __u32 first_line = member_at(thread, python->first_line);
    __u64 hash = mix(mix(thread->trace, address), (__u64)first_line << 32 ^ member_at(thread, python->name));
    hash = mix(mix(hash, member_at(thread, python->file)), member_at(thread, python->lines));
    // Module after module takes the same addresses for all of those, and has the same name.
    if (first_line == 1) hash = mix(hash, end_of_string(python, member_at(thread, python->file)));
    const __u64 id = (hash & GENERATED_VALUE_MASK >> PYTHON_CODE_SHIFT) | 1;
    __u64* sent = sent_place(hash);
    if (*sent == hash) return id;

    struct code_piece_event* piece = &thread->memory.code_piece;
    piece->header = event_header(EVENT_CODE_PIECE, thread->trace, thread->walk.header.time);
    piece->code = id;
    piece->first_line = first_line;
    bpf_loop(MAX_CODE_PIECES, send_code_piece, walk, 0);
    if (piece->code) *sent = hash;
    return id;
}

static long walk_python_frame(__u32 step, struct python_walk* walk) {
    struct thread_state* thread = walk->thread;
    const struct python_layout* python = walk->python;
    const __u64 address = thread->python.next_frame;
    thread->walk.python_end = address ? STACK_BAD_INTERPRETER : STACK_CONTINUES;
    if (!address || !read_frame(&thread->python, address, python->frame_bytes)) return 1;
    thread->python.next_frame = frame_member(&thread->python, address, python->previous_frame);

    const bool is_entry = (__u8)frame_member(&thread->python, address, python->entry_byte) >= python->least_entry_value;
    __u64 value = is_entry ? PYTHON_ENTRY_MARK : 0;
    if (!is_entry || !python->entry_is_shim) {
        const __u64 code = frame_member(&thread->python, address, python->code) & ~7ULL;  // from 3.14 it has tag bits
        __u64 position = frame_member(&thread->python, address, python->position);
        if (python->bytecode) position -= code + python->bytecode;
        if ((__u32)position >= PYTHON_ENTRY_MARK) position = PYTHON_ENTRY_MARK - 1;
        const __u64 id = identify_code(walk, code);
        if (!id) return 1;
        value |= id << PYTHON_CODE_SHIFT | (__u32)position;
    }
    __u64 depth = thread->walk.depth;
    barrier_var(depth);
    if (depth >= MAX_FRAMES + MAX_PYTHON_FRAMES) return 1;
    thread->frames[depth] = make_generated_frame(CODE_PYTHON, value);
    thread->walk.depth = depth + 1;
    thread->walk.stack = mix(thread->walk.stack, value);
    thread->walk.python_end = STACK_DEPTH_LIMIT;  // unless there is another step
    return 0;
}

static __always_inline void walk_python(void* program_context, struct thread_state* thread) {
    const struct runtime_layout* runtime = runtime_of(thread);
    if (!runtime) return;
    struct python_walk walk = {.program_context = program_context, .thread = thread, .python = &runtime->python};
    thread->python.next_frame = own_frame(walk.python, thread->python.state);
    if (!thread->python.next_frame) {
        thread->python.state = 0;
        thread->python.next_interpreter = read_user_word(walk.python->interpreters);
        bpf_loop(MAX_THREAD_SEARCH_STEPS, try_next_thread, &walk, 0);
    }
    thread->python.window_end = 0;
    bpf_loop(MAX_PYTHON_FRAMES, walk_python_frame, &walk, 0);
    thread->walk.stack = mix(thread->walk.stack, thread->walk.python_end);
}
