// Appends CPython's frames to a stack. A code object can be freed at any time, so its name, file and line table are
// copied out the first time that it is seen.
#pragma once

#include "bpf/arch/registers.bpf.h"
#include "bpf/core/thread.bpf.h"

enum { MAX_THREAD_SEARCH_STEPS = 2048, MAX_CODE_PIECES = 34 };
// Old verifiers take time quadratic in a loop's iterations, so long loops are split into nested ones.
enum { PYTHON_STEPS_PER_ROUND = 32 };

enum python_step { PYTHON_GOES_ON, PYTHON_IS_DONE, PYTHON_HAS_PIECE };

static __always_inline bool read_object(struct thread_state* thread, __u64 address, __u64 bytes) {
    barrier_var(bytes);
    return bytes <= sizeof thread->python.object && !bpf_probe_read_user(thread->python.object, bytes, (void*)address);
}

// The member is in the low bytes, and the rest of its word above it: the caller truncates the result.
static __always_inline __u64 member_at(const struct thread_state* thread, __u64 offset) {
    return thread->python.object[offset / 8 % OBJECT_WORDS] >> offset % 8 * 8;
}

// From 3.11 a frame lies just above its caller's, so one read fetches several. The read starts in the frame's page.
static __always_inline bool read_frame(struct python_cursor* cursor, __u64 address, __u64 frame_bytes) {
    const __u64 end = address + frame_bytes;
    if (address % 8 || end < address) return false;
    if (cursor->window_start <= address && end <= cursor->window_end) return true;
    const __u64 page = address & -(__u64)MIN_PAGE_BYTES;
    cursor->window_start = end - page > sizeof cursor->window ? (end - sizeof cursor->window + 7) & ~7ULL : page;
    cursor->window_end = end;
    __u64 bytes = end - cursor->window_start;
    barrier_var(bytes);
    return bytes <= sizeof cursor->window && !bpf_probe_read_user(cursor->window, bytes, (void*)cursor->window_start);
}

static __always_inline __u64 frame_member(const struct python_cursor* cursor, __u64 frame, __u64 offset) {
    return cursor->window[(frame - cursor->window_start + offset) / 8 % FRAME_WINDOW_WORDS] >> offset % 8 * 8;
}

// The innermost frame of a PyThreadState, or 0 if the state is another thread's. Its thread id is pthread_self().
static __always_inline __u64 own_frame(const struct python_layout* python, __u64 state) {
    const __u64 id = read_user_word(state + python->thread_id);
    if (!id || thread_pointer(current_task()) - id > MAX_THREAD_DESCRIPTOR_OFFSET) return 0;
    const __u64 frame = read_user_word(state + python->current_frame);
    return python->has_c_frame ? read_user_word(frame + python->frame_in_c_frame) : frame;
}

// Returns whether the search for the thread's own state is over. Global, so it is verified once.
__noinline int try_next_thread(thread_handle handle) {
    struct thread_state* thread = thread_of(handle);
    const struct runtime_layout* runtime = thread ? runtime_of(thread) : NULL;
    if (!runtime) return 1;
    const struct python_layout* python = &runtime->python;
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

__noinline int try_next_threads(thread_handle handle) {
#pragma nounroll
    for (int step = 0; step < PYTHON_STEPS_PER_ROUND; step++) {
        if (try_next_thread(handle)) return 1;
    }
    return 0;
}

static long search_on(__u32 step, struct walk_context* context) {
    return try_next_threads(handle_of(context->thread)) != 0;
}

static __always_inline void begin_string(struct thread_state* thread, const struct python_layout* python,
                                         __u64 string) {
    const __u64 length = string + python->object_header_bytes;
    const __u32 state = (__u32)read_user_word(length + 16) >> python->string_kind_shift;
    thread->memory.code_piece.character_bytes = state & 7;
    thread->python.text = string + python->ascii_header_bytes;
    // Non-ASCII strings have a longer header, with fields for a UTF-8 copy, and before 3.12 for a wchar_t copy.
    if (!(state & 16)) thread->python.text += python->minor_version < 12 ? 24 : 16;
    thread->python.text_bytes = read_user_word(length) * (state & 7);
}

// Reads the next piece of the code object in thread->python.object. Names are truncated to one piece.
static __always_inline enum python_step read_code_piece(struct thread_state* thread,
                                                        const struct python_layout* python) {
    struct code_piece_event* piece = &thread->memory.code_piece;
    const __u32 step = thread->python.next_piece++;
    if (step == MAX_CODE_PIECES || (step > CODE_LINES && !(piece->bytes && thread->python.text_bytes))) {
        *sent_place(thread->python.unsent) = thread->python.unsent;
        thread->python.unsent = 0;
        return PYTHON_GOES_ON;
    }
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
    if (bytes > STACK_PIECE_BYTES) return PYTHON_IS_DONE;
    piece->bytes = bpf_probe_read_user(thread->memory.words, bytes, (void*)thread->python.text) ? 0 : bytes;
    thread->python.text += bytes;
    thread->python.text_bytes -= bytes;
    return PYTHON_HAS_PIECE;
}

// A hash of the string's length and, if it is ASCII, its last 16 bytes.
static __always_inline __u64 end_of_string(const struct python_layout* python, __u64 string) {
    const __u64 length = read_user_word(string + python->object_header_bytes);
    __u64 last[2] = {};
    __u64 bytes = length < sizeof last ? length : sizeof last;
    barrier_var(bytes);
    if (bytes <= sizeof last)
        bpf_probe_read_user(last, bytes, (void*)(string + python->ascii_header_bytes + length - bytes));
    return mix(mix(length, last[0]), last[1]);
}

// Returns the id of the code object at `address`, or 0 if there is none. Addresses are reused, so the id hashes more.
static __always_inline __u64 identify_code(struct thread_state* thread, const struct python_layout* python,
                                           __u64 address) {
    if (!read_object(thread, address, python->code_bytes)) return 0;
    if (member_at(thread, python->object_header_bytes - 8) != python->code_type) return 0;
    const __u32 first_line = member_at(thread, python->first_line);
    __u64 hash = mix(mix(thread->trace, address), (__u64)first_line << 32 ^ member_at(thread, python->name));
    hash = mix(mix(hash, member_at(thread, python->file)), member_at(thread, python->lines));
    // The top-level code of successive modules reuses all these addresses and has the same name, so hash the file name.
    if (first_line == 1) hash = mix(hash, end_of_string(python, member_at(thread, python->file)));
    const __u64 id = (hash & GENERATED_VALUE_MASK >> PYTHON_CODE_SHIFT) | 1;
    if (*sent_place(hash) == hash) return id;

    struct code_piece_event* piece = &thread->memory.code_piece;
    piece->header = event_header(EVENT_CODE_PIECE, thread->trace, thread->walk.header.time);
    piece->code = id;
    piece->first_line = first_line;
    thread->python.unsent = hash;
    thread->python.next_piece = 0;
    return id;
}

// The start of the bytecode that a frame runs. Per-thread copies are listed in an array that starts with its length.
static __always_inline __u64 bytecode_of(const struct python_cursor* cursor, const struct python_layout* python,
                                         __u64 frame, __u64 code) {
    const __u64 copy = python->bytecode_copies ? (__u32)frame_member(cursor, frame, python->copy_index) : 0;
    if (!copy) return code + python->bytecode;
    return read_user_word(read_user_word(code + python->bytecode_copies) + 8 + 8 * copy);
}

static __always_inline enum python_step walk_python_frame(struct thread_state* thread,
                                                          const struct python_layout* python) {
    if (!thread->python.frames_left--) return PYTHON_IS_DONE;
    const __u64 address = thread->python.next_frame;
    thread->walk.interpreter_end = address ? STACK_BAD_INTERPRETER : STACK_CONTINUES;
    if (!address || !read_frame(&thread->python, address, python->frame_bytes)) return PYTHON_IS_DONE;
    thread->python.next_frame = frame_member(&thread->python, address, python->previous_frame);

    const bool is_entry = (__u8)frame_member(&thread->python, address, python->entry_byte) >= python->least_entry_value;
    __u64 value = is_entry ? PYTHON_ENTRY_MARK : 0;
    if (!is_entry || !python->entry_is_shim) {
        const __u64 code = frame_member(&thread->python, address, python->code) & ~7ULL;  // from 3.14 it has tag bits
        __u64 position = frame_member(&thread->python, address, python->position);
        if (python->bytecode) position -= bytecode_of(&thread->python, python, address, code);
        if ((__u32)position >= PYTHON_ENTRY_MARK) position = PYTHON_ENTRY_MARK - 1;
        const __u64 id = identify_code(thread, python, code);
        if (!id) return PYTHON_IS_DONE;
        value |= id << PYTHON_CODE_SHIFT | (__u32)position;
    }
    __u64 depth = thread->walk.depth;
    barrier_var(depth);
    if (depth >= MAX_FRAMES + MAX_PYTHON_FRAMES) return PYTHON_IS_DONE;
    thread->frames[depth] = make_generated_frame(CODE_PYTHON, value);
    thread->walk.depth = depth + 1;
    thread->walk.stack = mix(thread->walk.stack, value);
    thread->walk.interpreter_end = STACK_DEPTH_LIMIT;  // stays set only if no further step runs
    return PYTHON_GOES_ON;
}

// Walks one frame, or reads one piece of a new code object for the caller to send. Global, so it is verified once.
__noinline int step_python(thread_handle handle) {
    struct thread_state* thread = thread_of(handle);
    const struct runtime_layout* runtime = thread ? runtime_of(thread) : NULL;
    if (!runtime) return PYTHON_IS_DONE;
    return (int)(thread->python.unsent ? read_code_piece(thread, &runtime->python)
                                       : walk_python_frame(thread, &runtime->python));
}

__noinline int step_python_to_piece(thread_handle handle) {
#pragma nounroll
    for (int step = 0; step < PYTHON_STEPS_PER_ROUND; step++) {
        const int outcome = step_python(handle);
        if (outcome != PYTHON_GOES_ON) return outcome;
    }
    return PYTHON_GOES_ON;
}

static long walk_python_on(__u32 step, struct walk_context* context) {
    struct thread_state* thread = context->thread;
    const int outcome = step_python_to_piece(handle_of(thread));
    if (outcome != PYTHON_HAS_PIECE) return outcome == PYTHON_IS_DONE;
    struct code_piece_event* piece = &thread->memory.code_piece;
    const __u64 bytes = sizeof *piece + piece->bytes % (2 * STACK_PIECE_BYTES);
    if (bpf_perf_event_output(context->program_context, &heap_events, BPF_F_CURRENT_CPU, piece, bytes))
        thread->python.unsent = 0;  // the next stack that holds it tries again
    return 0;
}

static __always_inline void walk_python(void* program_context, struct thread_state* thread) {
    // A round ends at a piece, or after PYTHON_STEPS_PER_ROUND frames.
    enum { MAX_ROUNDS = MAX_PYTHON_FRAMES * (MAX_CODE_PIECES + 2) };
    const struct runtime_layout* runtime = runtime_of(thread);
    if (!runtime) return;
    struct walk_context context = {.thread = thread, .program_context = program_context};
    thread->python.next_frame = own_frame(&runtime->python, thread->python.state);
    if (!thread->python.next_frame) {
        thread->python.state = 0;
        thread->python.next_interpreter = read_user_word(runtime->python.interpreters);
        REPEAT(MAX_THREAD_SEARCH_STEPS / PYTHON_STEPS_PER_ROUND, search_on, &context);
    }
    thread->python.window_end = 0;
    thread->python.unsent = 0;
    thread->python.frames_left = MAX_PYTHON_FRAMES;
    REPEAT(MAX_ROUNDS < (int)MAX_REPEATS ? MAX_ROUNDS : (int)MAX_REPEATS, walk_python_on, &context);
    thread->walk.stack = mix(thread->walk.stack, thread->walk.interpreter_end);
}
