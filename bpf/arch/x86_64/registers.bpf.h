// Include bpf/arch/registers.bpf.h instead.
#pragma once

// The verifier allows only constant offsets into the context. The barrier keeps the compiler from merging the loads.
#define REGISTER_CASE(number, name) \
    case number:                    \
        value = regs->name;         \
        barrier_var(value);         \
        break

static __noinline __u64 read_any_register(const struct pt_regs* regs, __u64 number) {
    __u64 value = 0;
    switch (number) {
        REGISTER_CASE(0, rax);
        REGISTER_CASE(1, rcx);
        REGISTER_CASE(2, rdx);
        REGISTER_CASE(3, rbx);
        REGISTER_CASE(5, rbp);
        REGISTER_CASE(6, rsi);
        REGISTER_CASE(7, rdi);
        REGISTER_CASE(8, r8);
        REGISTER_CASE(9, r9);
        REGISTER_CASE(10, r10);
        REGISTER_CASE(11, r11);
        REGISTER_CASE(12, r12);
        REGISTER_CASE(13, r13);
        REGISTER_CASE(14, r14);
        REGISTER_CASE(15, r15);
        default:
            break;
    }
    return value;
}

static __always_inline __u64 read_register(const struct pt_regs* regs, __u64 number) {
    __u64 first_argument = regs->rdi;
    barrier_var(first_argument);
    return number == RDI_REGISTER ? first_argument : read_any_register(regs, number);
}

static __always_inline __u64 instruction_pointer(const struct pt_regs* regs) { return regs->rip; }
static __always_inline __u64 call_result(const struct pt_regs* regs) { return regs->rax; }

// A call is identified by the stack slot of its return address, which is the top of the stack at entry and at `ret`.
static __always_inline __u64 call_position(const struct pt_regs* regs) { return regs->rsp; }
static __always_inline __u64 returned_call_position(const struct pt_regs* regs) { return regs->rsp - 8; }

static __always_inline __u64 return_address_of(const struct pt_regs* regs, __u64 position) {
    return read_user_word(position);
}

// The cursor for the caller of the call at `position`.
static __always_inline struct unwind_cursor caller_cursor(const struct pt_regs* regs, __u64 position,
                                                          __u64 return_address) {
    return (struct unwind_cursor){.pc = return_address, .sp = position + 8, .bp = regs->rbp};
}

static __always_inline struct unwind_cursor interrupted_cursor(const struct pt_regs* regs) {
    return (struct unwind_cursor){
        .pc = FIELD(regs, rip), .sp = FIELD(regs, rsp), .bp = FIELD(regs, rbp), .interrupted = 1};
}

// The cursor at the instruction before the `syscall`, since glibc's clone has no unwind data from the `syscall` on.
static __always_inline struct unwind_cursor system_call_cursor(const struct pt_regs* regs) {
    return (struct unwind_cursor){.pc = FIELD(regs, rip) - 2, .sp = FIELD(regs, rsp), .bp = FIELD(regs, rbp)};
}

static __always_inline __u64 thread_pointer(const struct task_struct* task) { return FIELD(task, thread.fsbase); }

enum {
    MAX_THREAD_DESCRIPTOR_OFFSET = 0,  // how far below the thread pointer pthread_self() may be
    MAX_SIGNAL_FRAME_BYTES = 16384,
};

enum {
    SYSCALL_MMAP = 9,
    SYSCALL_MPROTECT = 10,
    SYSCALL_BRK = 12,
    SYSCALL_MREMAP = 25,
    SYSCALL_MADVISE = 28,
    SYSCALL_CLONE = 56,
    SYSCALL_MLOCK = 149,
    SYSCALL_MLOCK2 = 325,
    SYSCALL_PKEY_MPROTECT = 329,
    SYSCALL_CLONE3 = 435,
};

// read, write, pread64, pwrite64, readv, writev, fallocate, preadv, pwritev, preadv2, pwritev2
static __always_inline bool transfers_with_first_argument(__u64 number) {
    return number <= 1 || (number >= 17 && number <= 20) || number == 285 || number == 295 || number == 296 ||
           number == 327 || number == 328;
}

static __always_inline __u64 first_argument_of(const struct pt_regs* regs) { return regs->rdi; }

static __always_inline struct system_call system_call_of(const struct pt_regs* regs) {
    return (struct system_call){
        FIELD(regs, orig_rax),
        {FIELD(regs, rdi), FIELD(regs, rsi), FIELD(regs, rdx), FIELD(regs, r10), FIELD(regs, r8)}};
}
