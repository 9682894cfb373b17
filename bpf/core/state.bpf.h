// Every table and global of the BPF programs. User space sets the globals before it attaches anything.
#pragma once

#include "bpf/core/abi.h"
#include "bpf/core/kernel_types.h"

#define HASH_MAP(name, key_type, value_type, capacity) \
    struct {                                           \
        __uint(type, BPF_MAP_TYPE_HASH);               \
        __uint(map_flags, BPF_F_NO_PREALLOC);          \
        __uint(max_entries, capacity);                 \
        __type(key, key_type);                         \
        __type(value, value_type);                     \
    } name SEC(".maps")

#define SIZED_MAP(name, map_type, flags, value_bytes, capacity) \
    struct {                                                    \
        __uint(type, map_type);                                 \
        __uint(map_flags, flags);                               \
        __uint(max_entries, capacity);                          \
        __uint(key_size, sizeof(__u32));                        \
        __uint(value_size, value_bytes);                        \
    } name SEC(".maps")

// Separate buffers, so that a flood of allocations cannot crowd out an exit event.
SIZED_MAP(image_events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, sizeof(__u32), 0);
SIZED_MAP(heap_events, BPF_MAP_TYPE_PERF_EVENT_ARRAY, 0, sizeof(__u32), 0);

#define ALARM_MAP(name)                     \
    struct {                                \
        __uint(type, BPF_MAP_TYPE_RINGBUF); \
        __uint(max_entries, 1 << 16);       \
    } name SEC(".maps")

ALARM_MAP(alarms);        // for the governor
ALARM_MAP(mover_alarms);  // for the mender

struct comm_key {
    char name[COMM_BYTES];
};

struct address_space {
    __u32 image;
    __u32 pid;
};

// Written by user space.
HASH_MAP(selected_pids, __u32, __u8, MAX_SELECTORS);
HASH_MAP(selected_comms, struct comm_key, __u8, MAX_SELECTORS);
HASH_MAP(selected_cgroups, __u64, __u8, MAX_SELECTORS);
HASH_MAP(modules, __u64, struct module_entry, MAX_MODULES);
HASH_MAP(unwind_chunks, struct unwind_chunk_key, struct unwind_chunk, MAX_UNWIND_CHUNKS);
HASH_MAP(movable_code, __u32, struct movable_code, MAX_TRACES);
HASH_MAP(runtimes, __u32, struct runtime_layout, MAX_TRACES);
HASH_MAP(code_guards, __u32, struct code_guard, MAX_IMAGES);
HASH_MAP(page_traces, __u32, __u32, MAX_TRACES);  // from a pid to its slot

// Written by the BPF programs. User space removes only what a dead image or a missed free left behind.
HASH_MAP(images, __u32, struct image_entry, MAX_IMAGES);
HASH_MAP(address_spaces, __u64, struct address_space, MAX_IMAGES);
HASH_MAP(blocks, struct block_key, struct block_entry, 1);  // sized at load
HASH_MAP(stopped_movers, __u32, struct stopped_mover, MAX_TRACES);
HASH_MAP(spills, struct spill_key, struct spill_entry, MAX_SPILLED_SITES);

SIZED_MAP(trace_slots, BPF_MAP_TYPE_ARRAY, BPF_F_MMAPABLE, sizeof(struct trace_slot), MAX_TRACES);

// Programs of different attach types cannot share a table.
SIZED_MAP(no_programs, BPF_MAP_TYPE_PROG_ARRAY, 0, sizeof(__u32), 1);
SIZED_MAP(no_sessions, BPF_MAP_TYPE_PROG_ARRAY, 0, sizeof(__u32), 1);

// Only for the basic helpers.
SIZED_MAP(probe_handlers, BPF_MAP_TYPE_PROG_ARRAY, 0, sizeof(__u32), 2);
SIZED_MAP(cpu_notes, BPF_MAP_TYPE_PERCPU_ARRAY, 0, sizeof(struct cpu_notes), 1);
SIZED_MAP(recent_image_ids, BPF_MAP_TYPE_LRU_HASH, 0, sizeof(__u32), 1);  // sized at load

// Initialisers make clang lay these out in source order, and so the same in both builds. Flags are bytes, since the
// generated skeleton would spell bool as _Bool, which standard C++ lacks.
__u8 select_all = 0;
__u8 select_by_name = 0;
__u8 select_by_cgroup = 0;
__u8 select_descendants = 0;
__u8 watch_all = 0;
__u8 links_skip_vfork_children = 0;
__u8 never = 0;
__u32 holder_pid = 0;  // heaptap's pid, while it holds commands with ptrace
__u32 cpu_count = 0;
__u32 page_shift = 0;
__u64 code_address_mask = 0;
__s64 block_capacity = 0;

// Filled by learn_host.
__u32 own_pid_level = 0;
__u64 own_pid_namespace = 0;
__u64 per_cpu_offsets[MAX_CPUS] = {};

__u32 last_image_id = 0;
__u64 lost_image_events = 0;
__s64 blocks_in_use = 0;

static __always_inline __u64 page_bytes(void) { return 1ULL << page_shift; }
// A huge page spans as many pages as one page table has entries.
static __always_inline __s64 huge_page_pages(void) { return (__s64)(page_bytes() / sizeof(__u64)); }

// Pointer authentication signs a return address in the bits that no address uses.
static __always_inline __u64 without_signature(__u64 address) {
    return HAS_LINK_REGISTER ? address & code_address_mask : address;
}

static __always_inline __u64 mix(__u64 hash, __u64 word) {
    hash = (hash ^ word) * 0x9e3779b97f4a7c15ULL;
    return hash ^ hash >> 29;
}

// Helper calls are slow under return mitigations, so fast paths hash a counter instead of calling the kernel's PRNG.
static __always_inline __u32 random_number(const struct trace_slot* slot, __u64 counter) {
    return mix(mix(0, (__u64)slot->seed << 32 ^ counter), slot->seed) >> 32;
}

// Returns 0 if the word cannot be read.
static __always_inline __u64 read_user_word(__u64 address) {
    __u64 word = 0;
    bpf_probe_read_user(&word, sizeof word, (void*)address);
    return word;
}

static __always_inline struct event_header event_header(enum event_kind kind, __u32 subject, __u64 time) {
    return (struct event_header){.kind = kind, .subject = subject, .time = time};
}

static __always_inline void raise_alarm(void* ring) {
    __u32 nothing = 0;
    bpf_ringbuf_output(ring, &nothing, sizeof nothing, BPF_RB_FORCE_WAKEUP);
}

// Makes user space read its events and tables at once, instead of in its next round.
static __always_inline void wake_user_space(void* context, __u64 time) {
    struct event_header wake = event_header(EVENT_WAKE, 0, time);
    bpf_perf_event_output(context, &image_events, BPF_F_CURRENT_CPU, &wake, sizeof wake);
}
