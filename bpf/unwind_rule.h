// The flattened form of call frame information, which user space writes and the unwinder reads.
#pragma once

#include <linux/types.h>

// How to find the canonical frame address (CFA). Unless a kind says otherwise, the return address is at CFA - 8.
enum rule_kind {
    RULE_NONE,         // no unwind data: try the frame pointer
    RULE_SP,           // rsp + offset
    RULE_BP,           // rbp + offset
    RULE_REALIGNED,    // *(rbp + offset), and a saved rbp is found relative to rbp, not to the CFA
    RULE_PLT,          // rsp + 8, and 8 more where (pc & 15) >= offset / 8
    RULE_SIGNAL,       // a signal trampoline: rsp points at the kernel's ucontext
    RULE_ROOT,         // the stack ends here
    RULE_UNSUPPORTED,  // unwind data that none of the above can express
};

// A rule fits 32 bits so that a cache entry, rule and tag, is read and written in one instruction.
typedef __u32 unwind_rule;

enum {
    RULE_MAX_CFA_OFFSET = ((1 << 20) - 1) * 8,  // in either direction
    RULE_MIN_BP_OFFSET = -126 * 8,
    RULE_MAX_BP_OFFSET = 127 * 8,
    RULE_BP_UNCHANGED = -128 * 8,  // as a bp offset: the function leaves rbp alone
    RULE_BP_LOST = -127 * 8,       // as a bp offset: the caller's rbp cannot be recovered
};

// Both offsets are in bytes, multiples of 8, and within the limits above.
static inline unwind_rule make_rule(enum rule_kind kind, __s32 cfa_offset, __s32 bp_offset) {
    return (__u32)kind | ((__u32)(bp_offset / 8) & 0xffU) << 3 | (__u32)(cfa_offset / 8) << 11;
}
static inline enum rule_kind rule_kind_of(unwind_rule rule) { return (enum rule_kind)(rule & 7); }
static inline __s64 rule_bp_offset(unwind_rule rule) { return (__s64)(__s8)(rule >> 3) * 8; }
static inline __s64 rule_cfa_offset(unwind_rule rule) { return (__s64)((__s32)rule >> 11) * 8; }

// The rule holds from this file offset up to that of the next row.
struct unwind_row {
    __u32 file_offset;
    unwind_rule rule;
};
