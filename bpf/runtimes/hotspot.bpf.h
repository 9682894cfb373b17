// Frames of the JVM. Compiled Java code keeps no frame pointer, but the code cache knows the size of each frame.
#pragma once

#include "bpf/core/thread.bpf.h"

// The CodeBlob that holds `address`, or 0.
static __always_inline __u64 find_code_blob(const struct hotspot_layout* vm, __u64 address) {
    __u64 start = 0;
    __u64 segment_map = 0;
    for (int index = 0; index < HOTSPOT_CODE_HEAPS; index++) {
        const struct hotspot_code_heap* heap = &vm->heaps[index];
        if (address - heap->start >= heap->end - heap->start) continue;
        start = heap->start;
        segment_map = heap->segment_map;
    }
    __u64 segment = (address - start) >> vm->segment_shift;
    for (int hop = 0; segment_map && hop < HOTSPOT_MAX_SEGMENT_HOPS; hop++) {
        __u8 back = 0;
        if (bpf_probe_read_user(&back, 1, (void*)(segment_map + segment)) || back == HOTSPOT_FREE_SEGMENT) break;
        if (!back) return start + (segment << vm->segment_shift) + vm->block_header_bytes;
        segment -= back;
    }
    return 0;
}

// Sets thread->runtime_frame if the cursor is in Java code, and returns the frame's unwind rule.
__noinline int identify_java_frame(thread_handle handle) {
    struct thread_state* thread = thread_of(handle);
    const struct runtime_layout* runtime = thread ? runtime_of(thread) : NULL;
    if (!runtime) return RULE_NONE;
    const struct hotspot_layout* vm = &runtime->hotspot;
    struct unwind_cursor* cursor = &thread->walk.resume;
    cursor->sp_is_guess = 0;  // a JVM frame has its frame record at the top
    if (cursor->pc - vm->interpreter_start < vm->interpreter_end - vm->interpreter_start) {
        const __u64 method = read_user_word(cursor->bp + HOTSPOT_METHOD);
        const __u64 bytecodes = read_user_word(method + vm->const_method) + vm->const_method_bytes;
        __u64 index = read_user_word(cursor->bp + HOTSPOT_BYTECODE) - bytecodes;
        if (index > JAVA_UNKNOWN_INDEX) index = JAVA_UNKNOWN_INDEX;
        thread->runtime_frame = make_generated_frame(CODE_JAVA_INTERPRETED, method / 8 << JAVA_INDEX_BITS | index);
        return make_rule(RULE_FRAME_RECORD, HOTSPOT_SENDER_SP, 0);
    }
    const __u64 blob = find_code_blob(vm, cursor->pc);
    if (!blob) return RULE_NONE;
    thread->runtime_frame = make_generated_frame(CODE_JAVA_COMPILED, cursor->pc);
    // Stubs have a size of 0 or -1, and a frame pointer.
    const __u32 words = read_user_word(blob + vm->frame_words);
    return words - 1 < 0xffff ? make_rule(RULE_SP, (words & 0xffff) * 8, -FRAME_RECORD_BYTES) : RULE_NONE;
}
