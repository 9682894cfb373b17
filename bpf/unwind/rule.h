// Unwind rules as this CPU packs them. It compiles for BPF and for the host.
#pragma once

#include "bpf/arch/frames.h"

// For a frame whose return address is in the usual place.
static inline unwind_rule make_rule(enum rule_kind kind, __s64 cfa_offset, __s64 bp_offset) {
    return pack_rule(kind, cfa_offset, bp_offset, USUAL_RETURN_OFFSET);
}
static inline enum rule_kind rule_kind_of(unwind_rule rule) { return (enum rule_kind)(rule & 15); }

// The rule holds from this file offset up to that of the next row.
struct unwind_row {
    __u32 file_offset;
    unwind_rule rule;
};
