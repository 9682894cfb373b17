// An allocator whose first emulated instruction comes after rsp has moved. A return probe there would take the guard
// on top of the stack for the return address, and overwrite it.
#include <stdlib.h>

#include "cases/case.h"

__asm__(
    ".globl malloc\n"
    ".type malloc, @function\n"
    "malloc:\n"
    ".cfi_startproc\n"
    "sub $24, %rsp\n"
    ".cfi_adjust_cfa_offset 24\n"
    "movq $12345, (%rsp)\n"
    "test %rdi, %rdi\n"
    "js 1f\n"
    "call __libc_malloc@PLT\n"
    "cmpq $12345, (%rsp)\n"
    "je 2f\n"
    "1: ud2\n"
    "2: add $24, %rsp\n"
    ".cfi_adjust_cfa_offset -24\n"
    "ret\n"
    ".cfi_endproc\n"
    ".size malloc, . - malloc\n"
    ".globl free\n"
    ".type free, @function\n"
    "free:\n"
    "jmp __libc_free@PLT\n"
    ".size free, . - free\n");

SITE void through_wrapper(void) {
    keep(malloc(100));
    free(keep(malloc(50)));
}

int main(void) { through_wrapper(); }
