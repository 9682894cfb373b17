#include "system/arch/stand_ins.h"

// The kernel emulates `b` and must single-step `mov`.
asm(R"(
    .pushsection .text
    .macro stand_in name, first:vararg
    .globl \name
    .type \name, %function
    .p2align 4
\name:
    \first
    mov x0, xzr
    ret
    .size \name, . - \name
    .endm
    stand_in heaptap_emulated_free, b . + 4
    stand_in heaptap_stepped_free, mov x1, x0
    stand_in heaptap_emulated_malloc, b . + 4
    stand_in heaptap_filtered_malloc, b . + 4
    .popsection
)");
