// See "The Stack Frame" in the System V ABI for AMD64. Include bpf/arch/frames.h instead.
#pragma once

#include <linux/types.h>

enum {
    RETURN_ADDRESS_OFFSET = -8,  // from the canonical frame address (CFA)
    FRAME_RECORD_BYTES = 16,     // rbp points at the caller's rbp and the return address, which end at the CFA
    // Offsets in the ucontext that the kernel pushes for a signal handler.
    UCONTEXT_BP = 120,
    UCONTEXT_SP = 160,
    UCONTEXT_PC = 168,
};

// From the frame pointer. HotSpot's are in frame_x86.hpp, and V8's in frame-constants.h.
enum {
    HOTSPOT_SENDER_SP = -8,
    HOTSPOT_METHOD = -24,
    HOTSPOT_BYTECODE = -64,
    V8_CONTEXT_OR_MARKER = -8,
    V8_FUNCTION = -16,
};

// The distance from rsp to the CFA in a PLT entry of 16 bytes, which has pushed a word by its byte `threshold`.
static inline __u64 plt_frame_bytes(__u64 pc, __s64 threshold) { return (__s64)(pc & 15) >= threshold ? 16 : 8; }

enum {
    NO_REGISTER = 4,  // the number of rsp, which never holds an argument
    RDI_REGISTER = 7,
};
