// The flattened form of call frame information, which user space writes and the unwinder reads.
#pragma once

#include <linux/types.h>

#include "bpf/arch/frames.h"

// How to find the canonical frame address (CFA), from the stack pointer sp and the frame pointer bp. Unless a kind says
// otherwise, the return address is at CFA + RETURN_ADDRESS_OFFSET.
enum rule_kind {
    RULE_NONE,          // no unwind data: try the frame pointer
    RULE_SP,            // sp + offset
    RULE_BP,            // bp + offset
    RULE_REALIGNED,     // *(bp + offset), and a saved bp is found relative to bp, not to the CFA
    RULE_PLT,           // sp + plt_frame_bytes(pc, offset / 8)
    RULE_SIGNAL,        // a signal trampoline: sp points at the kernel's ucontext
    RULE_ROOT,          // the stack ends here
    RULE_CALLEE_SAVED,  // *(sp + bp offset) + offset: based on a register that the callee pushed. bp is unchanged
    RULE_FRAME_RECORD,  // follow bp, even to another stack. Unless offset is 0, the caller's sp is *(bp + offset)
    RULE_UNSUPPORTED,   // unwind data that none of the above can express
};

// A rule fits 32 bits so that a cache entry, rule and tag, is read and written in one instruction. From the lowest: 4
// bits of kind, 7 of bp offset and 21 of CFA offset. The offsets are signed, and count words.
typedef __u32 unwind_rule;

enum {
    RULE_MAX_CFA_OFFSET = ((1 << 20) - 1) * 8,  // in either direction
    RULE_MIN_BP_OFFSET = -62 * 8,
    RULE_MAX_BP_OFFSET = 63 * 8,
    RULE_BP_UNCHANGED = -64 * 8,  // as a bp offset: the function leaves bp alone
    RULE_BP_LOST = -63 * 8,       // as a bp offset: the caller's bp cannot be recovered
};

// Both offsets are in bytes, multiples of 8, and within the limits above.
static inline unwind_rule make_rule(enum rule_kind kind, __s32 cfa_offset, __s32 bp_offset) {
    return (__u32)kind | ((__u32)(bp_offset / 8) & 0x7fU) << 4 | (__u32)(cfa_offset / 8) << 11;
}
static inline enum rule_kind rule_kind_of(unwind_rule rule) { return (enum rule_kind)(rule & 15); }
static inline __s64 rule_bp_offset(unwind_rule rule) { return (__s64)((__s32)(rule << 21) >> 25) * 8; }
static inline __s64 rule_cfa_offset(unwind_rule rule) { return (__s64)((__s32)rule >> 11) * 8; }

// The rule holds from this file offset up to that of the next row.
struct unwind_row {
    __u32 file_offset;
    unwind_rule rule;
};
