// The stack walk's entry points into the runtimes. On Linux 5.10 a whole BPF call chain must fit 512 bytes of stack. So
// each runtime has its own global functions, called side by side, and keeps its state in thread_state: adding a runtime
// then makes no chain deeper.
#pragma once

#include "bpf/runtimes/hotspot.bpf.h"
#include "bpf/runtimes/python.bpf.h"
#include "bpf/runtimes/v8.bpf.h"

// Returns the rule of a frame without unwind data, and may replace thread->runtime_frame. Runtimes that recognise their
// code by address are tried first.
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
