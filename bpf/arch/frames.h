// How the CPU lays out stack frames. It compiles for BPF and for the host.
#pragma once

#if defined(__TARGET_ARCH_x86_64) || defined(__x86_64__)
#include "bpf/arch/x86_64/frames.h"
#elif defined(__TARGET_ARCH_aarch64) || defined(__aarch64__)
#include "bpf/arch/aarch64/frames.h"
#else
#error "heaptap has no folder under bpf/arch/ for this CPU"
#endif
