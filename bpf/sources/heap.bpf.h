// The uprobe programs: they pair each call of the allocator with its return, and count it once.
#pragma once

#include "bpf/arch/registers.bpf.h"
#include "bpf/core/cost.bpf.h"
#include "bpf/sources/blocks.bpf.h"
#include "bpf/unwind/stack.bpf.h"

enum {
    MAX_NESTING_BYTES = 1024,  // how far below an allocator's entry its own nested calls are made
    MAX_WRAPPER_FRAME_BYTES = 1 << 20,
    THREAD_HINTS = 4096,
    SLOW_PATH_INTERVAL = 2048,
    UNKNOWN_RETURN = 1,
};

// Whether a thread may have a pending call on record, indexed by thread id. A collision only costs a look-up.
static bool may_have_call[THREAD_HINTS];

// The number of the window in which a probe records, or 0. Slow-path probes record nothing while the heap window is
// open, so both kinds can share a thread's pending_call.
static __always_inline __u32 window_of(const struct trace_slot* slot, union probe_cookie cookie) {
    const __u32 heap = slot->meters[METER_HEAP].window;
    if (!cookie.slow_path) return heap;
    return heap ? 0 : -slot->meters[METER_SLOW_PATH].window;
}

static __always_inline bool awaits_return(const struct pending_call* call) {
    return call->sampled || call->holds_old_block;
}

// The address that a uretprobe substitutes for a return address.
static __always_inline __u64 return_trampoline(void) {
    return FIELD(FIELD(FIELD(current_task(), mm), uprobes_state.xol_area), vaddr);
}

// The return address of the call at `position`, if that call is still on the stack above the new call at `sp`. Returns
// 0 if it is not, and UNKNOWN_RETURN if the frames in between cannot be walked.
static __always_inline __u64 find_return_address(const struct pt_regs* regs, struct thread_state* thread, __u64 sp,
                                                 __u64 position) {
    if (!HAS_LINK_REGISTER) return read_user_word(position);
    // Functions save the link register at no fixed place, so unwind to find it.
    const struct unwind_cursor* cursor = &thread->walk.resume;
    thread->walk.resume = caller_cursor(regs, sp, return_address_of(regs, sp));
    thread->walk.depth = 0;
    thread->runtimes = 0;
    walk_native(thread, position);
    if (cursor->sp < position) return UNKNOWN_RETURN;
    return cursor->sp == position ? cursor->pc : 0;
}

// Whether the thread's outer call is still on the stack. A depth counter would stick: longjmp, an exception, a closed
// window and an unsampled call all leave without a return that we see.
static __noinline bool encloses(const struct pt_regs* regs, struct thread_state* thread, __u64 sp, __u64 allocator) {
    const struct pending_call* call = &thread->outer;
    // Far up the stack, a finished call's return address is likely to be still intact. So look far only if we would
    // have seen the call return, or if it may be a wrapper around this allocator.
    const bool far = !call->cookie.leaf && (awaits_return(call) || call->cookie.allocator != allocator);
    if (call->sp - sp > (far ? MAX_WRAPPER_FRAME_BYTES : MAX_NESTING_BYTES)) return false;
    if (!call->return_address && !awaits_return(call)) return false;
    const __u64 word = find_return_address(regs, thread, sp, call->sp);
    if (!word || word == UNKNOWN_RETURN) return word && awaits_return(call);
    return word == call->return_address || word == return_trampoline();
}

static __always_inline __u64 requested_size(const struct pt_regs* regs, union probe_cookie cookie) {
    if (cookie.size == NO_REGISTER) return 0;
    const __u64 size = read_register(regs, cookie.size);
    // A product that overflows makes the call fail, so its value is never used.
    return cookie.count == NO_REGISTER ? size : size * read_register(regs, cookie.count);
}

// One call of an allocating entry point, as read at its probe.
struct request {
    union probe_cookie cookie;
    __u64 size;
    __u32 interval;
    bool sampled;
};

static __always_inline struct request read_request(const struct pt_regs* regs, const struct trace_slot* slot,
                                                   union probe_cookie cookie, __u64 hit) {
    struct request request = {.cookie = cookie, .size = requested_size(regs, cookie), .interval = slot->interval};
    if (cookie.slow_path) request.interval = SLOW_PATH_INTERVAL;
    if (request.size >= slot->aim_from && request.size < slot->aim_below) request.interval = 0;
    request.sampled = ((__u64)random_number(slot, hit) * request.interval) >> 32 < request.size || !request.interval ||
                      cookie.size == NO_REGISTER;
    return request;
}

// Returns whether the call's return is needed.
static __always_inline bool begin_call(struct pt_regs* regs, struct trace_slot* slot, struct thread_state* thread,
                                       const struct request* request) {
    const union probe_cookie cookie = request->cookie;
    const __u64 sp = call_position(regs) + (__u64)cookie.stack_words * 8;
    const __u64 size = request->size;
    struct pending_call* call = &thread->outer;
    if (call->window == window_of(slot, cookie)) {
        const bool repeats = call->sp == sp && call->cookie.probe == cookie.probe;
        if (!repeats && encloses(regs, thread, sp, cookie.allocator)) {
            // A nested call: the allocator passes the program's request to another entry, perhaps rounded up.
            if (size >= call->size) return false;
            if (awaits_return(call)) call = &thread->inner;
        } else if (call->holds_old_block) {
            count_loss(slot, LOSS_MISSED_RETURN);
        }
    }

    call->cookie = cookie;
    call->sp = sp;
    if (!EMULATES_RETURNS) call->frame_pointer = caller_cursor(regs, sp, 0).bp;
    call->size = size;
    call->window = window_of(slot, cookie);
    call->interval = request->interval;
    call->sampled = request->sampled;
    // Read at entry, since another tracer's uretprobe may have replaced the return address by the exit probe.
    call->return_address = cookie.leaf && cookie.return_probe ? 0 : return_address_of(regs, sp);
    call->holds_old_block = false;
    if (cookie.operation == PROBE_ALLOCATE) {
        call->entered = call->sampled && worth_timing(slot, cookie, size) ? bpf_ktime_get_ns() : 0;
        return call->sampled;
    }

    call->pointer = read_register(regs, cookie.pointer);
    if (cookie.operation != PROBE_ALLOCATE_INTO && call->pointer && take_block(slot, call->pointer, &call->old_block)) {
        call->holds_old_block = true;
        call->entered = bpf_ktime_get_ns();
    }
    return awaits_return(call);
}

// The block that a call has produced, or 0.
static __always_inline __u64 new_block(const struct pending_call* call, __u64 result) {
    if (call->cookie.operation == PROBE_ALLOCATE_INTO) return (int)result ? 0 : read_user_word(call->pointer);
    if (call->cookie.operation == PROBE_RESIZE) return result >= call->size ? call->pointer : 0;
    return result;
}

// Prefers the address saved at entry, since a uretprobe may have replaced it since. But an intact link register wins,
// because the saved value is wrong if the entry probe was in the middle of a function.
static __always_inline __u64 return_address_at_exit(const struct pt_regs* regs, const struct pending_call* call,
                                                    __u64 sp) {
    const bool is_in_link = HAS_LINK_REGISTER && return_address_of(regs, sp) != return_trampoline();
    return call->return_address && !is_in_link ? call->return_address : return_address_of(regs, sp);
}

// `sp` is the call's position, and `return_address` is 0 if it has yet to return.
static __always_inline void end_call(struct pt_regs* regs, struct trace_slot* slot, struct thread_state* thread,
                                     __u64 sp, __u64 return_address, __u64 result) {
    struct pending_call* call = thread->inner.sp == sp && thread->outer.sp != sp ? &thread->inner : &thread->outer;
    if (call->sp != sp || call->window != window_of(slot, call->cookie)) return;
    // A call with a return probe may pass a `ret` that is probed for a different entry.
    if (!return_address && call->cookie.return_probe) return;
    call->sp = 0;
    if (!awaits_return(call)) return;

    const __u64 time = bpf_ktime_get_ns();
    if (call->cookie.operation == PROBE_ALLOCATE && call->entered) note_round_trip(slot, time - call->entered);
    const __u64 address = new_block(call, result);
    if (call->holds_old_block) {
        call->holds_old_block = false;
        const bool freed = address || (call->cookie.operation == PROBE_REALLOCATE && call->size == 0);
        if (freed || !put_block(regs, slot, call->pointer, &call->old_block)) {
            send_free(regs, slot, call->pointer, &call->old_block, call->entered);
        }
    }
    if (address && call->sampled) {
        begin_stack(thread, slot, time);
        if (!return_address) return_address = return_address_at_exit(regs, call, sp);
        thread->walk.resume = caller_cursor(regs, sp, return_address);
        // A slow-path exit probe may come before the instruction that restores the frame pointer.
        if (!EMULATES_RETURNS && call->cookie.slow_path && !call->cookie.return_probe)
            thread->walk.resume.bp = call->frame_pointer;
        struct block_event event = {
            .header = event_header(EVENT_ALLOCATION, slot->trace, time),
            .address = address,
            .block = {.size = call->size,
                      .born = time,
                      .interval = call->interval,
                      .allocator = call->cookie.allocator},
        };
        event.block.stack = finish_stack(regs, thread);
        if (call->cookie.slow_path) {
            event.header.kind = EVENT_SLOW_ALLOCATION;
            bpf_perf_event_output(regs, &heap_events, BPF_F_CURRENT_CPU, &event, sizeof event);
            return charge(&slot->meters[METER_SLOW_PATH], time_since(time));
        }
        event.block.untracked = !put_block(regs, slot, address, &event.block);
        send_block(regs, slot, &event);
    }
    charge_since(slot, time, 1);
}

static __always_inline void note_free(struct pt_regs* regs, struct trace_slot* slot, __u64 address) {
    struct block_entry block;
    if (!address || !slot->blocks || !take_block(slot, address, &block)) return;
    const __u64 time = bpf_ktime_get_ns();
    send_free(regs, slot, address, &block, time);
    // Charged twice: the table deletion before the clock was read takes about as long as sending the event.
    charge_since(slot, time, 2);
}

static __always_inline struct trace_slot* slot_of(union probe_cookie cookie) {
    const __u32 index = cookie.slot;
    return bpf_map_lookup_elem(&trace_slots, &index);
}

// Whether the task works on the traced heap. A vfork child does, and is counted through one link only.
static __always_inline bool uses_traced_heap(struct trace_slot* slot, union probe_cookie cookie,
                                             const struct task_struct* task) {
    const bool borrows = FIELD(task, vfork_done) && FIELD(task, mm) == FIELD(FIELD(task, real_parent), mm);
    if (borrows && cookie.vfork_child != slot->vfork_linked) return false;
    if (!borrows && cookie.vfork_child) return false;
    return is_traced(slot, borrows ? FIELD(task, real_parent) : task) || slot->calibrating;
}

// Returns whether the call's return is needed.
static __always_inline bool note_request(struct pt_regs* regs, struct trace_slot* slot, __u32 tid,
                                         const struct request* request) {
    // An unsampled malloc, the commonest hit, has nothing to record. It only has to clear the previous call's record.
    const bool leaves_record = request->sampled || !request->cookie.leaf || request->cookie.operation != PROBE_ALLOCATE;
    bool* hint = &may_have_call[tid % THREAD_HINTS];
    if (!leaves_record && !*hint) return false;
    if (*hint != leaves_record) *hint = leaves_record;

    struct thread_state* thread = current_thread(slot, tid);
    if (thread) return begin_call(regs, slot, thread, request);
    if (request->sampled) count_loss(slot, LOSS_THREAD_TABLE_FULL);
    return false;
}

static __always_inline void note_return(struct pt_regs* regs, struct trace_slot* slot, __u32 tid, __u64 sp,
                                        __u64 return_address, __u64 result) {
    struct thread_state* thread = bpf_map_lookup_elem(&threads, &tid);
    if (thread && thread->trace == slot->trace) end_call(regs, slot, thread, sp, return_address, result);
}

// Returns whether a return trap is wanted. `handles_exits` is a constant, so false compiles out the exit probe code.
static __always_inline bool handle_entry(struct pt_regs* regs, bool handles_exits) {
    const union probe_cookie cookie = {.bits = cookie_of_probe(regs)};
    const struct task_struct* task = current_task();
    struct trace_slot* slot = slot_of(cookie);
    if (!slot) return false;

    // Every hit is charged, even if it is not recorded: after an exec, the old probes still cost the process.
    const __u64 hit = FETCH_AND_ADD(&slot->hits, 1);
    const bool records = window_of(slot, cookie) && uses_traced_heap(slot, cookie, task);
    bool wants_return = false;
    if (records && cookie.operation == PROBE_FREE) {
        note_free(regs, slot, read_register(regs, cookie.pointer));
    } else if (records && cookie.operation != PROBE_EXIT) {
        const struct request request = read_request(regs, slot, cookie, hit);
        wants_return = note_request(regs, slot, FIELD(task, pid), &request);
    } else if (handles_exits && records) {
        const __u64 result =
            cookie.pointer == NO_REGISTER ? call_result(regs) : read_any_register(regs, cookie.pointer);
        note_return(regs, slot, FIELD(task, pid), call_position(regs) + (__u64)cookie.stack_words * 8, 0, result);
    }
    const bool traps_twice = cookie.return_probe && (wants_return || slot->returns_always);
    if (traps_twice) __sync_fetch_and_add(&slot->hits, 1);
    charge_traps(slot, cookie, traps_twice);
    return wants_return;
}

static __always_inline void handle_return(struct pt_regs* regs) {
    const struct task_struct* task = current_task();
    const union probe_cookie cookie = {.bits = cookie_of_probe(regs)};
    struct trace_slot* slot = slot_of(cookie);
    if (!slot || !uses_traced_heap(slot, cookie, task)) return;
    note_return(regs, slot, FIELD(task, pid), returned_call_position(regs), instruction_pointer(regs),
                call_result(regs));
}

SEC("uprobe")
int on_entry(struct pt_regs* regs) {
    keep_stack_on_thread(regs, &no_programs);
    handle_entry(regs, true);
    return 0;
}

SEC("uretprobe")
int on_return(struct pt_regs* regs) {
    keep_stack_on_thread(regs, &no_programs);
    handle_return(regs);
    return 0;
}

// Entry and return in one program, which declines the return trap by returning 1.
SEC("uprobe")
int on_session(struct pt_regs* regs) {
    keep_stack_on_thread(regs, &no_sessions);
    // Tell return from entry by the instruction pointer: the kfunc for this has different signatures across kernels.
    if (instruction_pointer(regs) != bpf_get_func_ip(regs)) {
        handle_return(regs);
        return 0;
    }
    if (handle_entry(regs, false)) return 0;
    return 1;
}
