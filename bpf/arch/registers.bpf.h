// Where the CPU keeps the arguments, results and return addresses of calls and system calls.
#pragma once

#include "bpf/helpers/helpers.bpf.h"

struct system_call {
    __u64 number;  // -1 outside any
    __u64 arguments[5];
};

#ifdef __TARGET_ARCH_x86_64
#include "bpf/arch/x86_64/registers.bpf.h"
#else
#include "bpf/arch/aarch64/registers.bpf.h"
#endif
