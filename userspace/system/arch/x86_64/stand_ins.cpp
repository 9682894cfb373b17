#include "system/arch/stand_ins.h"

// The kernel emulates `push` and must single-step `test`.
asm(R"(
    .pushsection .text
    .macro stand_in name, first
    .globl \name
    .type \name, @function
    .p2align 4
\name:
    \first %rbx
    .ifc \first, push
    pop %rbx
    .endif
    xor %eax, %eax
    ret
    .size \name, . - \name
    .endm
    stand_in heaptap_emulated_free, push
    stand_in heaptap_stepped_free, "test %rbx,"
    stand_in heaptap_emulated_malloc, push
    stand_in heaptap_filtered_malloc, push
    .popsection
)");
