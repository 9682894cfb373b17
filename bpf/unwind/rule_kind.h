// The flattened form of call frame information, which user space writes and the unwinder reads. Include rule.h instead.
#pragma once

#include <linux/types.h>

// How to find the canonical frame address (CFA), from the stack pointer sp and the frame pointer bp. Unless a kind says
// otherwise, the return address is at CFA + rule_return_offset().
enum rule_kind {
    RULE_NONE,          // no unwind data: try the frame pointer
    RULE_SP,            // sp + offset
    RULE_BP,            // bp + offset
    RULE_REALIGNED,     // *(bp + offset), and a saved bp is found relative to bp, not to the CFA
    RULE_PLT,           // sp + plt_frame_bytes(pc, offset / 8)
    RULE_SIGNAL,        // a signal trampoline: sp points at what the kernel has pushed for the handler
    RULE_ROOT,          // the stack ends here
    RULE_CALLEE_SAVED,  // *(sp + bp offset) + offset: based on a register that the callee pushed. bp is unchanged
    RULE_FRAME_RECORD,  // follow bp, even to another stack. Unless offset is 0, the caller's sp is *(bp + offset)
    RULE_UNSUPPORTED,   // unwind data that none of the above can express
};

// A rule fits 32 bits so that a cache entry, rule and tag, is read and written in one instruction. The lowest 4 are its
// kind, and each CPU divides the rest in its own way. All offsets are in bytes, and multiples of 8.
typedef __u32 unwind_rule;

enum {
    FRAME_RECORD_BYTES = 16,               // bp points at the saved bp, followed by the return address
    USUAL_RETURN_OFFSET = -8,              // when the frame record ends at the CFA
    RULE_RETURN_IN_LINK = 0,               // as a return offset: the address is still in the link register
    RULE_BP_UNCHANGED = 1 << 30,           // as a bp offset: the function leaves bp alone
    RULE_BP_LOST = RULE_BP_UNCHANGED + 8,  // as a bp offset: the caller's bp cannot be recovered
};
