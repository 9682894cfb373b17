// The records and table entries that the BPF programs and user space share.
#pragma once

#include <linux/types.h>

#include "bpf/arch/frames.h"
#include "bpf/runtimes/layouts.h"
#include "bpf/unwind/rule.h"

#ifdef __cplusplus
#define ASSERT_SIZE(type, size) static_assert(sizeof(struct type) == (size))
#else
#define ASSERT_SIZE(type, size) _Static_assert(sizeof(struct type) == (size), "unexpected padding")
#endif

enum {
    COMM_BYTES = 16,
    MAX_CMDLINE_BYTES = 4096,
    MAX_FRAMES = 300,
    MAX_KERNEL_FRAMES = 32,
    MAX_PYTHON_FRAMES = 200,
    MAX_CPUS = 1024,
    // Past MAX_IMAGES or MAX_THREADS, events are lost and counted.
    MAX_IMAGES = 65536,
    MAX_THREADS = 65536,
    MAX_TRACES = 4096,
    // Past this, or MAX_UNWIND_CHUNKS, walks are finished in user space.
    MAX_MODULES = 16384,
    MAX_SELECTORS = 1024,
    MAX_GUARDED_RANGES = 4,
    MAX_MOVABLE_REGIONS = 8,
    // One process may use half of these. Past that, its figures are incomplete.
    MAX_SPILLED_SITES = 65536,
    MAX_KERNEL_PAGES = 131072,
    MAX_KERNEL_SITES = 16384,
    MAX_UNWIND_CHUNKS = 32768,
    ROWS_PER_CHUNK = 500,  // with its hash-table header, a chunk just fits a page
    STACK_PIECE_BYTES = 1024,
    // The most stack that a deferred walk copies. A walk that needs more ends as unreadable.
    MAX_STACK_PIECES = 128,
    BLOCK_COUNT_UNIT = 1024,  // a sample stands for a fraction of blocks, so counts are fixed-point
};

enum event_kind {
    EVENT_IMAGE_BEGIN,
    EVENT_IMAGE_END,
    EVENT_IMAGE_RSS,
    EVENT_ALLOCATION,
    EVENT_FREE,
    EVENT_SLOW_ALLOCATION,  // a block_event for a block that is not put in the block table
    EVENT_PAGES,
    EVENT_STACK,
    EVENT_STACK_PIECE,
    EVENT_CODE_PIECE,
    EVENT_WAKE,  // a header alone
};

struct event_header {
    __u32 kind;
    __u32 subject;  // an image id for EVENT_IMAGE_*, else a trace id
    __u64 time;     // CLOCK_MONOTONIC
};

// ---- Program images ----

enum image_flag {
    IMAGE_SELECTED = 1,  // a selector matched it or an ancestor
    IMAGE_FORKED = 2,
    IMAGE_EXECED = 4,  // in an end event: it ended by exec
    IMAGE_OOM_KILLED = 8,
    IMAGE_ADOPTED = 16,  // found by a scan, so no event announces it
};

// Keyed by pid. The id is 0 for a process that borrows its address space, as after vfork: it has no image until exec.
struct image_entry {
    __u32 id;
    __u32 flags;
    __u32 exec_count;  // the task's self_exec_id, so that a scan can notice an exec that on_exec missed
};

struct image_identity {
    __u32 pid;  // in heaptap's pid namespace, like all pids here
    __u32 parent_pid;
    __u32 live_thread;  // a thread that still has the address space
    __u32 flags;
    __u64 cgroup;
    __u64 process_start;
    char comm[COMM_BYTES];
};
ASSERT_SIZE(image_identity, 48);

struct rss_reading {
    __u64 anonymous;
    __u64 file;
    __u64 shared;
    __u64 max;
};

struct image_begin_event {
    struct event_header header;
    struct image_identity identity;
    __u32 predecessor;    // the image that forked or execed, or 0
    __u32 cmdline_bytes;  // the length of the command line that follows this record
};
ASSERT_SIZE(image_begin_event, 72);

struct image_end_event {
    struct event_header header;
    __u32 flags;
    __u32 wait_status;
    __u64 getrusage_max_rss;
};
ASSERT_SIZE(image_end_event, 32);

struct image_rss_event {
    struct event_header header;
    struct rss_reading rss;
    __u64 final;  // 0 for a reading taken when SIGKILL is sent, before the OOM reaper can drain the counters
};
ASSERT_SIZE(image_rss_event, 56);

// The task iterator writes one for each followed image, and for each other descendant of a selected image.
struct image_status {
    __u32 image;     // 0 for a descendant that is not followed
    __u32 ancestor;  // that descendant's nearest selected ancestor
    struct image_identity identity;
    struct rss_reading rss;
};
ASSERT_SIZE(image_status, 88);

// ---- Stacks ----

enum stack_end {
    STACK_CONTINUES,
    STACK_ROOT,
    STACK_DEPTH_LIMIT,
    STACK_NO_UNWIND_DATA,
    STACK_UNSUPPORTED_RULE,
    STACK_UNREADABLE,
    STACK_UNKNOWN_CODE,
    STACK_CORRUPT,
    STACK_BAD_INTERPRETER,
    STACK_DEFERRED,  // user space finishes the walk, from the pieces sent before the stack event
    STACK_LOST,
};

// A frame is one of: `module id << 32 | file offset`; FRAME_JIT with an address outside any file; a kernel address.
#define FRAME_KERNEL (1ULL << 63)
#define FRAME_JIT (1ULL << 62)
static inline __u64 make_frame(__u32 module, __u32 file_offset) { return (__u64)module << 32 | file_offset; }

// A language runtime's frame has FRAME_JIT set, then a 3-bit kind, then a value that runtimes/layouts.h describes.
enum generated_kind { CODE_ANONYMOUS, CODE_PYTHON, CODE_JAVA_INTERPRETED, CODE_JAVA_COMPILED, CODE_JAVASCRIPT };
#define GENERATED_VALUE_MASK ((1ULL << GENERATED_VALUE_BITS) - 1)
static inline __u64 make_generated_frame(enum generated_kind kind, __u64 value) {
    return FRAME_JIT | (__u64)kind << GENERATED_VALUE_BITS | (value & GENERATED_VALUE_MASK);
}
static inline enum generated_kind generated_kind_of(__u64 frame) {
    return (enum generated_kind)(frame >> GENERATED_VALUE_BITS & 7);
}

#define NO_STACK 0ULL             // as a stack id
#define STACK_ID_SINGLE_USE 1ULL  // the bit of a stack id that marks a deferred walk

struct unwind_cursor {
    __u64 pc;
    __u64 sp;
    __u64 bp;
    __u64 link;         // the link register, on a CPU that has one; 0 if unknown
    __u32 interrupted;  // pc is the instruction itself, not a return address
    __u32 sp_is_guess;  // the callee had no unwind data, and this CPU allows a frame record anywhere in a frame
};

struct stack_event {
    struct event_header header;
    __u64 stack;
    __u16 end;
    __u16 interpreter_end;        // STACK_CONTINUES unless the walk of the interpreter's frames failed
    __u32 depth;                  // how many frames follow this record; Python's come last
    struct unwind_cursor resume;  // where a deferred walk continues
    __u64 unknown_file;           // the key of the file that caused the deferral, or 0
    char thread_name[COMM_BYTES];
};
ASSERT_SIZE(stack_event, 96);

struct stack_piece_event {
    struct event_header header;
    __u64 stack;
    __u64 address;  // of the STACK_PIECE_BYTES that follow this record; aligned to that size
};
ASSERT_SIZE(stack_piece_event, 32);

enum code_part { CODE_NAME, CODE_FILE, CODE_LINES };

// A piece of a Python code object. Parts are sent in code_part order, the first time that the object is on a stack.
struct code_piece_event {
    struct event_header header;
    __u64 code;
    __u32 first_line;
    __u16 bytes;  // the length of the data that follows this record
    __u8 part;
    __u8 character_bytes;
};
ASSERT_SIZE(code_piece_event, 32);

// Keyed by file key. An id of 0 is a file that holds generated code.
struct module_entry {
    __u32 id;
    __u32 rows;
};

// An executable mapping.
struct code_region {
    __u64 start;
    __u64 end;
    __u64 file_offset;
    struct module_entry module;
};

// Keyed by trace. The code regions of its largest files, which the process may since have moved to anonymous memory.
struct movable_code {
    struct code_region regions[MAX_MOVABLE_REGIONS];
};

struct unwind_chunk_key {
    __u32 module;
    __u32 index;
};

struct unwind_chunk {
    struct unwind_row rows[ROWS_PER_CHUNK];
};

// ---- The heap ----

struct address_range {
    __u64 start;
    __u64 end;
};

// Keyed by pid, and inherited on fork. The addresses at which a process has, or has had, breakpoints.
struct code_guard {
    struct address_range ranges[MAX_GUARDED_RANGES];
    __u32 trace;
    __u32 slot;
};

// Keyed by thread id. A thread that was stopped because it is mapping a copy of its code over a guarded range.
struct stopped_mover {
    __u32 pid;
    __u32 trace;
    __u32 slot;
};

struct block_key {
    __u64 trace;
    __u64 address;
};

struct block_entry {
    __u64 stack;
    __u64 size;
    __u64 born;
    __u32 interval;  // the sampling interval at allocation, so that the free subtracts the same weight; 0 if exact
    __u16 allocator;
    __u16 untracked;  // in an allocation event: the table had no room, so its free will not be seen
};
ASSERT_SIZE(block_entry, 32);

// A block is sampled with probability min(1, size / interval), and so stands for this many bytes.
static inline __u64 block_weight(const struct block_entry* block) {
    return block->size > block->interval ? block->size : block->interval;
}
static inline __u64 block_count(const struct block_entry* block) {
    if (block->size >= block->interval) return BLOCK_COUNT_UNIT;
    return (__u64)block->interval * BLOCK_COUNT_UNIT / block->size;
}

struct block_event {
    struct event_header header;
    __u64 address;
    struct block_entry block;
};
ASSERT_SIZE(block_event, 56);

enum pages_kind {
    PAGES_TOUCHED,    // by a fault at `address`; the range is empty unless it holds a sampled page
    PAGES_FILLED,     // the kernel is about to map the range and fill it
    PAGES_COMPLETED,  // the kernel is about to fault in the absent pages of the range
    PAGES_MOVED,      // the range moves to `address`
    PAGES_THREAD,     // the range is the stack of a new thread; its start is 0 if not known
    PAGES_MAPPED,     // an anonymous mmap between windows, when its faults are not seen
};

struct pages_event {
    struct event_header header;
    __u64 stack;
    __u64 faulted_bytes;
    __u64 address;
    struct address_range range;
    __u64 stack_pointer;  // at a fault
    __u32 thread;         // the faulting or new thread's id, in the initial pid namespace
    __u16 kind;
    __u16 level;
};
ASSERT_SIZE(pages_event, 72);

// The page allocator's migrate types.
enum page_mobility { PAGE_UNMOVABLE, PAGE_MOVABLE, PAGE_RECLAIMABLE };

// The sampled kernel pages that one stack has allocated. Keyed by spill_key.
struct kernel_site {
    __u64 allocated_bytes;
    __s64 live_bytes;
    __s32 live_samples;
    __u32 mobility;
    char folder[32];  // with `file`, names the file whose read or write allocated the first page
    char file[32];
};

struct spill_key {
    __u64 trace;
    __u64 stack;
};

// Running totals of the events that did not fit a perf buffer.
struct spill_entry {
    __u64 allocated_blocks;
    __u64 allocated_bytes;
    __u64 freed_blocks;
    __u64 freed_bytes;
};

enum loss_reason {
    LOSS_BUFFER_FULL,
    LOSS_BLOCK_TABLE_FULL,
    LOSS_THREAD_TABLE_FULL,
    LOSS_MISSED_RETURN,
    LOSS_VFORK_CHILD,
    LOSS_REASONS,
};

// A meter counts the cost of one switch: probes that are placed and removed together, with one budget account.
enum meter_kind { METER_HEAP, METER_SLOW_PATH, METER_FAULTS, METERS };

struct meter {
    __u64 cost_ns;   // added up by the BPF programs
    __u64 alarm_ns;  // wake the governor when cost_ns passes this; BPF then sets it to the maximum
    __u64 window;    // the number of the open window; while 0, hits are charged but not recorded
};

// Page sampling state of a trace. Only `level` and `credit` are written by both BPF and user space.
struct page_sampler {
    __u32 level;           // one page in 2^level is sampled
    __s32 credit;          // how many more samples may be taken before the level rises
    __u32 fault_ns;        // the price of a fault that is not sampled
    __u32 counts_faulted;  // whether faulted bytes are reported, as well as sampled pages
    __u64 last_page;
    __s64 last_file_pages;
    __u32 file_gain_at;  // the fault count when the number of file pages last rose
    __u32 reads_files;   // that rise was several pages per fault, as with fault-around
    __u64 padding[3];
};

// Kernel page sampling state of a trace. Both BPF and user space write the arrays; index 1 is for movable pages.
struct kernel_sampler {
    __u32 level[2];   // one page in 2^level is sampled
    __s32 credit[2];  // how many more samples may be taken before the level rises
    __u32 wants_movable;
    __u32 lost;
    __u64 count;
    __u64 padding[3];
};

// One traced image, in memory that user space maps. Probes carry the index of their slot in their cookie.
struct trace_slot {
    // Written by user space.
    __u32 trace;  // an image that is traced a second time gets a new trace id
    __u32 image;
    __u32 interval;
    __u32 emulated_ns;  // the price of a hit
    __u32 stepped_ns;
    __u32 return_ns;
    __u32 returns_always;  // a return trap is taken even when the program declines it
    __u32 calibrating;     // the probes are on heaptap's own stand-ins for malloc and free
    __u32 seed;
    __u32 round_trip_ns;  // the calibrated time from malloc's entry probe to its return; 0 turns timing off
    __u32 vfork_linked;   // its vfork children get links of their own
    __u32 aim_from;       // every call is sampled whose size is in [aim_from, aim_below)
    __u32 aim_below;
    __u32 runtimes;  // a RUNTIME_BIT for each part of its entry in `runtimes` that is filled in
    __u32 padding[2];

    // Written by the BPF programs. These start on the second cache line, since every hit reads the first.
    __u64 program_run;  // cached `self_exec_id << 32 | tgid` of the image; 0 until the first hit
    __u64 hits;
    __s64 blocks;
    __s32 surcharge;  // the fraction by which a trap here exceeds its price, in 1/SURCHARGE_UNIT
    __u32 last_round_trip_ns;
    struct meter meters[METERS];
    __u64 spilled;
    __u64 spilled_sites;
    __u64 lost[LOSS_REASONS];
    __u64 lost_pages;
    __u64 lock_hits;  // of the hook on its mmap lock, which stays between windows; an estimate
    __u64 faults;     // not atomic, so a few go uncounted
    __s64 last_rss_pages;
    __s64 unclaimed_pages;
    struct page_sampler pages;
    struct kernel_sampler kernel;
};
ASSERT_SIZE(trace_slot, 384);

enum probe_operation { PROBE_ALLOCATE, PROBE_ALLOCATE_INTO, PROBE_REALLOCATE, PROBE_RESIZE, PROBE_FREE, PROBE_EXIT };

// Per-CPU state of the build with basic helpers.
struct cpu_notes {
    __u64 cookie;
    __u64 last_fault;
};

// All probes share one program. The cookie tells it what the probed instruction means.
union probe_cookie {
    __u64 bits;
    struct {
        __u64 slot : 12;
        __u64 slow_path : 1;  // the probe is inside the allocator, past its thread caches
        __u64 probe : 16;     // distinct among the probes of an image
        __u64 operation : 3;
        __u64 allocator : 5;
        __u64 pointer : 5;
        __u64 size : 5;
        __u64 count : 5;
        __u64 stack_words : 8;
        __u64 return_probe : 1;
        __u64 emulated : 1;
        __u64 leaf : 1;
        __u64 vfork_child : 1;  // the link is for a vfork child of the traced process
    };
};
