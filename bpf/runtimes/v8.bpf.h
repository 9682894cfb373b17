// Frames of V8. All keep a frame pointer. A JavaScript frame, interpreted or compiled, stores its function next to it.
#pragma once

#include "bpf/core/thread.bpf.h"

enum { V8_POINTER_TAG = 1 };

// Returns whether the current frame is a JavaScript frame, and if so sets thread->runtime_frame.
__noinline int identify_javascript_frame(thread_handle handle) {
    struct thread_state* thread = thread_of(handle);
    const struct runtime_layout* runtime = thread ? runtime_of(thread) : NULL;
    if (!runtime) return 0;
    const struct v8_layout* v8 = &runtime->v8;
    const __u64 bp = thread->walk.resume.bp;
    const __u64 function = read_user_word(bp + V8_FUNCTION);
    if (!(function & read_user_word(bp + V8_CONTEXT_OR_MARKER) & V8_POINTER_TAG)) return 0;
    const __u64 map = read_user_word(function - V8_POINTER_TAG);
    const __u16 type = read_user_word(map - V8_POINTER_TAG + v8->instance_type);
    if (type < v8->first_function_type || type > v8->last_function_type) return 0;
    const __u64 shared_info = read_user_word(function - V8_POINTER_TAG + v8->shared_info);
    thread->runtime_frame = make_generated_frame(CODE_JAVASCRIPT, shared_info);
    return 1;
}
