// See "The Stack Frame" in the System V ABI for AMD64. Include bpf/arch/frames.h instead.
#pragma once

#include "bpf/unwind/rule_kind.h"

enum {
    HAS_LINK_REGISTER = 0,
    USER_ADDRESS_BITS = 47,  // unless a process asks for more
    EMULATES_RETURNS = 0,    // whether the kernel emulates `ret` at a uprobe
    // Offsets from a signal trampoline's stack pointer, which points at the kernel's ucontext.
    SIGNAL_FRAME_BP = 120,
    SIGNAL_FRAME_SP = 160,
    SIGNAL_FRAME_PC = 168,
    SIGNAL_FRAME_LINK = 0,
    MIN_SIGNAL_RECORD_OFFSET = 0,  // the kernel pushes no frame record
    UCONTEXT_SP = 160,
};

// Offsets from the frame pointer. HotSpot defines its own in frame_x86.hpp, and V8 in frame-constants.h.
enum {
    HOTSPOT_SENDER_SP = -8,
    HOTSPOT_METHOD = -24,
    HOTSPOT_BYTECODE = -64,
    V8_CONTEXT_OR_MARKER = -8,
    V8_FUNCTION = -16,
};

// The distance from rsp to the CFA in a 16-byte PLT entry. From byte `threshold` on, the entry has pushed a word.
static inline __u64 plt_frame_bytes(__u64 pc, __s64 threshold) { return (__s64)(pc & 15) >= threshold ? 16 : 8; }

enum {
    NO_REGISTER = 4,  // the number of rsp, which never holds an argument
    RDI_REGISTER = 7,
};

// Above its kind, a rule has 7 bits of bp offset and 21 of CFA offset. Both are signed, and count words.
enum {
    RULE_MAX_CFA_OFFSET = ((1 << 20) - 1) * 8,  // in either direction
    PACKED_BP_UNCHANGED = -64,
    PACKED_BP_LOST = -63,
};

static inline unwind_rule pack_rule(enum rule_kind kind, __s64 cfa_offset, __s64 bp_offset, __s64 return_offset) {
    if (return_offset != USUAL_RETURN_OFFSET || cfa_offset & 7 || cfa_offset > RULE_MAX_CFA_OFFSET ||
        cfa_offset < -RULE_MAX_CFA_OFFSET) {
        return RULE_UNSUPPORTED;
    }
    __s64 bp = bp_offset >> 3;
    if (bp_offset & 7 || bp <= PACKED_BP_LOST || bp > 63) bp = PACKED_BP_LOST;
    if (bp_offset == RULE_BP_UNCHANGED) bp = PACKED_BP_UNCHANGED;
    return (__u32)kind | ((__u32)bp & 0x7fU) << 4 | (__u32)(cfa_offset >> 3) << 11;
}

static inline __s64 rule_cfa_offset(unwind_rule rule) { return (__s64)((__s32)rule >> 11) * 8; }
static inline __s64 rule_return_offset(unwind_rule rule __attribute__((unused))) { return USUAL_RETURN_OFFSET; }
static inline __s64 rule_bp_offset(unwind_rule rule) {
    const __s64 words = (__s32)(rule << 21) >> 25;
    return words > PACKED_BP_LOST ? words * 8 : RULE_BP_UNCHANGED + (words - PACKED_BP_UNCHANGED) * 8;
}
