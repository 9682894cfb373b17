// Access to the arguments, results and return addresses of calls and system calls, for each CPU.
#pragma once

#include "bpf/helpers/helpers.bpf.h"

struct system_call {
    __u64 number;  // -1 outside a system call
    __u64 arguments[5];
};

#ifdef __TARGET_ARCH_x86_64
#include "bpf/arch/x86_64/registers.bpf.h"
#else
#include "bpf/arch/aarch64/registers.bpf.h"
#endif
