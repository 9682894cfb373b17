// Where the walk calls each runtime. On Linux 5.10 the frames of one chain of calls must fit 512 bytes. So each runtime
// has global functions of its own, which are called side by side, and keeps its state in the thread's: one more then
// makes no chain longer.
#pragma once

#include "bpf/runtimes/hotspot.bpf.h"
#include "bpf/runtimes/python.bpf.h"
#include "bpf/runtimes/v8.bpf.h"

// Returns the rule of a frame without unwind data, and may replace thread->runtime_frame. The runtimes that know their
// code by its address come first.
static __always_inline unwind_rule identify_generated_frame(struct thread_state* thread) {
    const __u64 native = thread->runtime_frame;
    unwind_rule rule = RULE_NONE;
    if (thread->runtimes & RUNTIME_BIT(RUNTIME_HOTSPOT)) rule = identify_java_frame(handle_of(thread));
    if (thread->runtime_frame == native && (thread->runtimes & RUNTIME_BIT(RUNTIME_V8)))
        identify_javascript_frame(handle_of(thread));
    return rule;
}

// For an interpreter that keeps its frames apart from the native stack.
static __always_inline void append_interpreted_frames(void* program_context, struct thread_state* thread) {
    if (thread->runtimes & RUNTIME_BIT(RUNTIME_PYTHON)) walk_python(program_context, thread);
}
