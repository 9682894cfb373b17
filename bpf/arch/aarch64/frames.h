// See "The Stack" in the Procedure Call Standard for the Arm 64-bit Architecture. Include bpf/arch/frames.h instead.
#pragma once

#include "bpf/unwind/rule_kind.h"

enum {
    HAS_LINK_REGISTER = 1,
    USER_ADDRESS_BITS = 48,  // unless a process asks for more
    EMULATES_RETURNS = 1,    // whether the kernel emulates `ret` at a uprobe
    UCONTEXT_SP = 432,
    // Offsets from a signal trampoline's stack pointer, which points at a 128-byte siginfo followed by the ucontext.
    SIGNAL_FRAME_SP = 128 + UCONTEXT_SP,
    SIGNAL_FRAME_BP = SIGNAL_FRAME_SP - 16,
    SIGNAL_FRAME_LINK = SIGNAL_FRAME_SP - 8,
    SIGNAL_FRAME_PC = SIGNAL_FRAME_SP + 8,
    MIN_SIGNAL_RECORD_OFFSET = 4688,  // above the ucontext, the kernel pushes a frame record
};

// Offsets from the frame pointer. HotSpot defines its own in frame_aarch64.hpp, and V8 in frame-constants.h.
enum {
    HOTSPOT_SENDER_SP = -8,
    HOTSPOT_METHOD = -24,
    HOTSPOT_BYTECODE = -72,
    V8_CONTEXT_OR_MARKER = -8,
    V8_FUNCTION = -16,
};

// A PLT entry leaves the stack alone.
static inline __u64 plt_frame_bytes(__u64 pc __attribute__((unused)), __s64 threshold __attribute__((unused))) {
    return 0;
}

enum { NO_REGISTER = 31 };  // the number of sp, which never holds an argument

// clang saves the return address near the top of a frame, and GCC near the bottom, so a rule gives its distance in
// words from either end. A saved bp always lies just below the return address. The bits above the kind are: 2 for bp, 1
// for which end, 6 for the distance, and 19 for the signed CFA offset in words.
enum {
    RULE_MAX_CFA_OFFSET = ((1 << 18) - 1) * 8,  // in either direction
    PACKED_BP_SAVED = 1 << 4,
    PACKED_BP_LOST = 1 << 5,
    PACKED_FROM_BOTTOM = 1 << 6,
    MAX_PACKED_DISTANCE = 63 * 8,
};

static inline unwind_rule pack_rule(enum rule_kind kind, __s64 cfa_offset, __s64 bp_offset, __s64 return_offset) {
    if ((cfa_offset | return_offset) & 7 || cfa_offset > RULE_MAX_CFA_OFFSET || cfa_offset < -RULE_MAX_CFA_OFFSET ||
        return_offset > 0) {
        return RULE_UNSUPPORTED;
    }
    const int from_bottom = return_offset < -MAX_PACKED_DISTANCE;
    const __u64 distance = from_bottom ? cfa_offset + return_offset : -return_offset;
    if (distance > MAX_PACKED_DISTANCE) return RULE_UNSUPPORTED;
    __u32 bp = bp_offset == return_offset - 8 ? PACKED_BP_SAVED : PACKED_BP_LOST;
    if (bp_offset == RULE_BP_UNCHANGED) bp = 0;
    return (__u32)kind | bp | (from_bottom ? PACKED_FROM_BOTTOM : 0) | (__u32)(distance / 8) << 7 |
           (__u32)(cfa_offset >> 3) << 13;
}

static inline __s64 rule_cfa_offset(unwind_rule rule) { return (__s64)((__s32)rule >> 13) * 8; }
static inline __s64 rule_return_offset(unwind_rule rule) {
    const __s64 distance = (__s64)(rule >> 7 & 63) * 8;
    return rule & PACKED_FROM_BOTTOM ? distance - rule_cfa_offset(rule) : -distance;
}
static inline __s64 rule_bp_offset(unwind_rule rule) {
    if (rule & PACKED_BP_SAVED) return rule_return_offset(rule) - 8;
    return rule & PACKED_BP_LOST ? RULE_BP_LOST : RULE_BP_UNCHANGED;
}
