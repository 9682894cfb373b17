// Says that it runs, then waits for the end of its input. It needs no 32-bit libc.
__asm__(
    ".globl _start\n"
    "_start:\n"
    "push $10\n"
    "mov $4, %eax; mov $1, %ebx; mov %esp, %ecx; mov $1, %edx; int $0x80\n"  // write(1, newline, 1)
    "mov $3, %eax; mov $0, %ebx; int $0x80\n"                                // read(0, ...)
    "mov $1, %eax; int $0x80\n");                                            // exit(0)
