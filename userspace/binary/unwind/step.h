// One step of a stack walk in user space. Whoever includes this file defines `read_stack_word`.
#pragma once

#include "bpf/unwind/step.h"
#include "system/arch/addresses.h"

static inline __u64 without_signature(__u64 address) {
    return HAS_LINK_REGISTER != 0 ? address & heaptap::user_address_mask() : address;
}
