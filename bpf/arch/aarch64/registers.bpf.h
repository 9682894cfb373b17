// Include bpf/arch/registers.bpf.h instead.
#pragma once

enum { FRAME_POINTER = 29, LINK_REGISTER = 30 };

// The first fields of the kernel's pt_regs. The user-space headers have a shorter version.
struct pt_regs {
    __u64 regs[31];
    __u64 sp;
    __u64 pc;
    __u64 pstate;
    __u64 orig_x0;
    __s32 syscallno;
};

// The verifier allows only constant offsets into the context.
static __noinline __u64 read_any_register(const struct pt_regs* regs, __u64 number) {
    __u64 address = 0;
    __u64 value = 0;
    bpf_probe_read_kernel(&address, sizeof address, &regs);
    bpf_probe_read_kernel(&value, sizeof value, (void*)(address + number * sizeof value));
    return value;
}

static __always_inline __u64 read_register(const struct pt_regs* regs, __u64 number) {
    __u64 first_argument = regs->regs[0];
    barrier_var(first_argument);
    return number == 0 ? first_argument : read_any_register(regs, number);
}

static __always_inline __u64 instruction_pointer(const struct pt_regs* regs) { return regs->pc; }
static __always_inline __u64 call_result(const struct pt_regs* regs) { return regs->regs[0]; }

// A call is identified by the stack pointer, which is the same at its entry, at its `ret` and after it returns.
static __always_inline __u64 call_position(const struct pt_regs* regs) { return regs->sp; }
static __always_inline __u64 returned_call_position(const struct pt_regs* regs) { return regs->sp; }

static __always_inline __u64 return_address_of(const struct pt_regs* regs, __u64 position) {
    return without_signature(regs->regs[LINK_REGISTER]);
}

// The cursor for the caller of the call at `position`. At a probe just past the entry, the function may already have
// pushed its own frame record.
static __always_inline struct unwind_cursor caller_cursor(const struct pt_regs* regs, __u64 position,
                                                          __u64 return_address) {
    const __u64 bp = regs->regs[FRAME_POINTER];
    const bool is_own = bp - regs->sp < position - regs->sp;
    return (struct unwind_cursor){
        .pc = without_signature(return_address), .sp = position, .bp = is_own ? read_user_word(bp) : bp};
}

static __always_inline struct unwind_cursor interrupted_cursor(const struct pt_regs* regs) {
    return (struct unwind_cursor){.pc = FIELD(regs, pc),
                                  .sp = FIELD(regs, sp),
                                  .bp = FIELD(regs, regs[FRAME_POINTER]),
                                  .link = FIELD(regs, regs[LINK_REGISTER]),
                                  .interrupted = 1};
}

// The cursor at the `svc` instruction itself.
static __always_inline struct unwind_cursor system_call_cursor(const struct pt_regs* regs) {
    struct unwind_cursor cursor = interrupted_cursor(regs);
    cursor.pc -= 4;
    return cursor;
}

// The value saved at thread start or at the last context switch. Only a main thread's start-up code changes it later.
static __always_inline __u64 thread_pointer(const struct task_struct* task) { return FIELD(task, thread.uw.tp_value); }

enum {
    MAX_THREAD_DESCRIPTOR_OFFSET = 4096,  // how far below the thread pointer pthread_self() may be
    MAX_SIGNAL_FRAME_BYTES = 16384,
};

enum {
    SYSCALL_BRK = 214,
    SYSCALL_MREMAP = 216,
    SYSCALL_CLONE = 220,
    SYSCALL_MMAP = 222,
    SYSCALL_MPROTECT = 226,
    SYSCALL_MLOCK = 228,
    SYSCALL_MADVISE = 233,
    SYSCALL_MLOCK2 = 284,
    SYSCALL_PKEY_MPROTECT = 288,
    SYSCALL_CLONE3 = 435,
};

// fallocate; read, write, readv, writev, pread64, pwrite64, preadv, pwritev; preadv2, pwritev2
static __always_inline bool transfers_with_first_argument(__u64 number) {
    return number == 47 || (number >= 63 && number <= 70) || number == 286 || number == 287;
}

static __always_inline __u64 first_argument_of(const struct pt_regs* regs) { return regs->regs[0]; }

static __always_inline struct system_call system_call_of(const struct pt_regs* regs) {
    return (struct system_call){
        FIELD(regs, syscallno),
        {FIELD(regs, orig_x0), FIELD(regs, regs[1]), FIELD(regs, regs[2]), FIELD(regs, regs[3]), FIELD(regs, regs[4])}};
}
