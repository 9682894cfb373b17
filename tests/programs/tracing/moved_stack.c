// An allocator whose first emulated instruction comes after the stack pointer has moved. On x86-64 a return probe there
// would take the guard on top of the stack for the return address, and overwrite it. On arm64 it would never fire,
// since the link register is saved by then.
#include <stdlib.h>

#include "cases/case.h"

#ifdef __x86_64__
#define MALLOC_BODY                \
    "sub $24, %rsp\n"              \
    ".cfi_adjust_cfa_offset 24\n"  \
    "movq $12345, (%rsp)\n"        \
    "test %rdi, %rdi\n"            \
    "js 1f\n"                      \
    "call __libc_malloc@PLT\n"     \
    "cmpq $12345, (%rsp)\n"        \
    "je 2f\n"                      \
    "1: ud2\n"                     \
    "2: add $24, %rsp\n"           \
    ".cfi_adjust_cfa_offset -24\n" \
    "ret\n"
#define FREE_BODY "jmp __libc_free@PLT\n"
#else
#define MALLOC_BODY                \
    "stp x29, x30, [sp, -16]!\n"   \
    ".cfi_adjust_cfa_offset 16\n"  \
    ".cfi_offset x29, -16\n"       \
    ".cfi_offset x30, -8\n"        \
    "tbnz x0, 63, 1f\n"            \
    "bl __libc_malloc\n"           \
    "1: ldp x29, x30, [sp], 16\n"  \
    ".cfi_restore x29\n"           \
    ".cfi_restore x30\n"           \
    ".cfi_adjust_cfa_offset -16\n" \
    "ret\n"
#define FREE_BODY "b __libc_free\n"
#endif

#define FUNCTION(name, body)                                                                         \
    __asm__(".text\n.globl " #name "\n.type " #name ", %function\n" #name ":\n.cfi_startproc\n" body \
            ".cfi_endproc\n.size " #name ", . - " #name "\n")

FUNCTION(malloc, MALLOC_BODY);
FUNCTION(free, FREE_BODY);

SITE void through_wrapper(void) {
    keep(malloc(100));
    free(keep(malloc(50)));
}

int main(void) { through_wrapper(); }
