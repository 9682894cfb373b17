// One step of a stack walk. It compiles for BPF and for the host, which finishes the walks that BPF must defer.
#pragma once

#include <stdbool.h>

#include "bpf/core/abi.h"

// The including file defines how to read the stack, and how to strip the signature from a return address.
struct stack_memory;
static bool read_stack_word(struct stack_memory* memory, __u64 address, __u64* word);
static __u64 without_signature(__u64 address);

enum {
    // Code without unwind data may hold anything in bp. A value further than this from sp is not a frame pointer.
    MAX_FRAME_POINTER_DISTANCE = 1 << 20,
};

// A return address may be the first byte of the next function; the call itself is just before it.
static inline __u64 cursor_code_address(const struct unwind_cursor* cursor) {
    return cursor->interrupted ? cursor->pc : cursor->pc - 1;
}

static inline enum stack_end step_over_signal(struct unwind_cursor* cursor, struct stack_memory* memory) {
    const __u64 context = cursor->sp;
    cursor->interrupted = 1;
    cursor->sp_is_guess = 0;
    return read_stack_word(memory, context + SIGNAL_FRAME_BP, &cursor->bp) &&
                   read_stack_word(memory, context + SIGNAL_FRAME_SP, &cursor->sp) &&
                   read_stack_word(memory, context + SIGNAL_FRAME_PC, &cursor->pc) &&
                   (!HAS_LINK_REGISTER || read_stack_word(memory, context + SIGNAL_FRAME_LINK, &cursor->link))
               ? STACK_CONTINUES
               : STACK_UNREADABLE;
}

// arm64's signal trampolines have no unwind data. Recognise one by the kernel's frame record, which repeats two
// registers of the ucontext below it.
static inline bool is_signal_frame(const struct unwind_cursor* cursor, struct stack_memory* memory) {
    __u64 saved = 0;
    __u64 recorded = 0;
    return HAS_LINK_REGISTER && (__s64)(cursor->bp - cursor->sp) >= MIN_SIGNAL_RECORD_OFFSET &&
           read_stack_word(memory, cursor->sp + SIGNAL_FRAME_LINK, &saved) &&
           read_stack_word(memory, cursor->bp + 8, &recorded) && saved == recorded &&
           read_stack_word(memory, cursor->bp, &recorded) &&
           read_stack_word(memory, cursor->sp + SIGNAL_FRAME_BP, &saved) && saved == recorded;
}

static inline void return_to(struct unwind_cursor* cursor, __u64 return_address) {
    cursor->pc = without_signature(return_address);
    cursor->link = 0;
    cursor->interrupted = 0;
    cursor->sp_is_guess = 0;
}

// A guessed sp may be too low. If the function saved bp, bp most likely points at that slot, which gives a better CFA.
static inline __u64 cfa_from_sp(const struct unwind_cursor* cursor, unwind_rule rule) {
    const __u64 cfa = cursor->sp + rule_cfa_offset(rule);
    if (!HAS_LINK_REGISTER || !cursor->sp_is_guess) return cfa;
    const __u64 from_bp = cursor->bp - rule_bp_offset(rule);
    return from_bp - cfa <= MAX_FRAME_POINTER_DISTANCE ? from_bp : cfa;
}

static inline enum stack_end step_by_frame_record(struct unwind_cursor* cursor, __s64 saved_sp,
                                                  struct stack_memory* memory) {
    const __u64 record = cursor->bp;
    cursor->sp = record + FRAME_RECORD_BYTES;
    if ((saved_sp && !read_stack_word(memory, record + saved_sp, &cursor->sp)) ||
        !read_stack_word(memory, record, &cursor->bp) || !read_stack_word(memory, record + 8, &cursor->pc)) {
        return STACK_UNREADABLE;
    }
    return_to(cursor, cursor->pc);
    return STACK_CONTINUES;
}

// Moves the cursor to the caller's frame.
static inline enum stack_end unwind_step(struct unwind_cursor* cursor, unwind_rule rule, struct stack_memory* memory) {
    const enum rule_kind kind = rule == RULE_NONE && is_signal_frame(cursor, memory) ? RULE_SIGNAL : rule_kind_of(rule);
    __s64 bp_offset = rule_bp_offset(rule);
    __s64 return_offset = rule_return_offset(rule);
    __u64 cfa = 0;
    switch (kind) {
        case RULE_SP:
            cfa = cfa_from_sp(cursor, rule);
            break;
        case RULE_BP:
            cfa = cursor->bp + rule_cfa_offset(rule);
            break;
        case RULE_REALIGNED:
            if (!read_stack_word(memory, cursor->bp + rule_cfa_offset(rule), &cfa)) return STACK_UNREADABLE;
            break;
        case RULE_CALLEE_SAVED:
            if (!read_stack_word(memory, cursor->sp + bp_offset, &cfa)) return STACK_UNREADABLE;
            cfa += rule_cfa_offset(rule);
            bp_offset = RULE_BP_UNCHANGED;
            break;
        case RULE_PLT:
            cfa = cursor->sp + plt_frame_bytes(cursor->pc, rule_cfa_offset(rule) >> 3);
            break;
        case RULE_NONE:
            if (cursor->bp - cursor->sp > MAX_FRAME_POINTER_DISTANCE || cursor->bp % 8) return STACK_NO_UNWIND_DATA;
            cfa = cursor->bp + FRAME_RECORD_BYTES;
            bp_offset = -FRAME_RECORD_BYTES;
            return_offset = USUAL_RETURN_OFFSET;
            break;
        case RULE_FRAME_RECORD:
            return step_by_frame_record(cursor, rule_cfa_offset(rule), memory);
        case RULE_SIGNAL:
            return step_over_signal(cursor, memory);
        case RULE_ROOT:
            return STACK_ROOT;
        default:
            return STACK_UNSUPPORTED_RULE;
    }
    const bool is_leaf = return_offset == RULE_RETURN_IN_LINK;
    if (is_leaf && !cursor->link) return STACK_UNSUPPORTED_RULE;
    if (cfa + is_leaf <= cursor->sp) return STACK_CORRUPT;

    if (bp_offset == RULE_BP_LOST) {
        cursor->bp = 0;
    } else if (bp_offset != RULE_BP_UNCHANGED) {
        const __u64 base = kind == RULE_REALIGNED ? cursor->bp : cfa;
        if (!read_stack_word(memory, base + bp_offset, &cursor->bp)) return STACK_UNREADABLE;
    }
    if (!is_leaf && !read_stack_word(memory, cfa + return_offset, &cursor->link)) return STACK_UNREADABLE;
    return_to(cursor, cursor->link);
    cursor->sp = cfa;
    if (HAS_LINK_REGISTER) cursor->sp_is_guess = kind == RULE_NONE;
    return cursor->pc ? STACK_CONTINUES : STACK_NO_UNWIND_DATA;
}
