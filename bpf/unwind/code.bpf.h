// Maps a code address to its module and its unwind rule.
//
// This uses the kernel's own mappings, not a copy kept by user space, so a library that has just taken the addresses of
// another is never mistaken for it.
#pragma once

#include "bpf/core/task.bpf.h"
#include "bpf/core/thread.bpf.h"

enum { RULE_CACHE_BITS = 16, MAX_SEARCH_STEPS = 32, SHARED_REGIONS = 64 };

// Each entry is `tag << 32 | rule`. Module ids are never reused, so an entry never goes stale.
static __u64 rule_cache[1 << RULE_CACHE_BITS];

// mm_lock_seq changes whenever a mapping may have. Older kernels lack it, so there every walk rechecks its regions.
static __always_inline bool mappings_unchanged(struct thread_state* thread) {
    const struct mm_struct* mm = FIELD(current_task(), mm);
    const struct mm_struct___plain_sequence* plain = (void*)mm;
    const __u32 before = thread->mappings_version;
    if (bpf_core_field_exists(mm->mm_lock_seq.sequence)) {
        thread->mappings_version = FIELD(mm, mm_lock_seq.sequence);
    } else if (bpf_core_field_exists(plain->mm_lock_seq)) {
        thread->mappings_version = FIELD(plain, mm_lock_seq);
    } else {
        return false;
    }
    return before == thread->mappings_version;
}

struct found_vma {
    __u64 start;
    __u64 end;
    __u64 file_offset;
    __u64 file;
};

static long note_vma(struct task_struct* task, struct vm_area_struct* vma, struct found_vma* found) {
    if (!(FIELD(vma, vm_flags) & VM_EXEC)) return 0;
    struct file* file = FIELD(vma, vm_file);
    found->start = FIELD(vma, vm_start);
    found->end = FIELD(vma, vm_end);
    found->file_offset = FIELD(vma, vm_pgoff) << page_shift;
    found->file = file ? file_key(file) : 0;
    return 0;
}

static __always_inline bool region_holds(const struct code_region* region, __u64 address) {
    return address - region->start < region->end - region->start;
}

// Regions found by any thread of a trace, for a new thread whose first walks find the mmap lock held. Otherwise those
// walks would all be deferred, and flood the perf buffer for as long as the lock holder is preempted.
struct shared_region_key {
    __u32 trace;
    __u32 place;
};

struct {
    __uint(type, BPF_MAP_TYPE_LRU_HASH);
    __uint(max_entries, 8192);
    __type(key, struct shared_region_key);
    __type(value, struct code_region);
} shared_regions SEC(".maps");

struct shared_region_search {
    struct thread_state* thread;
    __u64 address;
};

static long try_shared_region(__u32 place, struct shared_region_search* search) {
    const struct shared_region_key key = {.trace = search->thread->trace, .place = place};
    const struct code_region* region = bpf_map_lookup_elem(&shared_regions, &key);
    if (!region || !region_holds(region, search->address)) return 0;
    search->thread->region = *region;
    return 1;
}

struct place_search {
    struct shared_region_key key;
    __u64 start;
};

static long try_place(__u32 step, struct place_search* search) {
    const struct code_region* holder = bpf_map_lookup_elem(&shared_regions, &search->key);
    if (!holder || holder->start == search->start) return 1;
    search->key.place = (search->key.place + 1) % SHARED_REGIONS;
    return 0;
}

// Linear probing, so a region replaces another only once all places are taken. Global, so it is verified once.
__noinline __u32 place_for_region(__u32 trace, __u64 start) {
    struct place_search search = {.key = {.trace = trace, .place = mix(0, start) % SHARED_REGIONS}, .start = start};
    REPEAT(SHARED_REGIONS, try_place, &search);
    return search.key.place;
}

// Some servers copy their code to anonymous huge pages at the same addresses. The copy keeps the original's module.
static __always_inline void recognise_moved_code(struct thread_state* thread, __u64 address) {
    const __u32 trace = thread->trace;
    const struct movable_code* code = bpf_map_lookup_elem(&movable_code, &trace);
    for (__u32 index = 0; code && index < MAX_MOVABLE_REGIONS; index++) {
        if (!region_holds(&code->regions[index], address)) continue;
        thread->region = code->regions[index];
        return;
    }
}

// Sets thread->region to the mapping that holds `address`.
static __noinline enum stack_end enter_region(struct thread_state* thread, __u64 address) {
    __u32 index = CACHED_REGIONS;
    for (__u32 candidate = 0; candidate < CACHED_REGIONS; candidate++) {
        if (!region_holds(&thread->regions[candidate], address)) continue;
        thread->region = thread->regions[candidate];
        if (thread->verified_regions & 1 << candidate) return STACK_CONTINUES;
        index = candidate;
    }

    struct found_vma vma = {};
    const long error = FIND_VMA(address, note_vma, &vma);
    // Another thread holds the mmap lock. It is unlikely to be unmapping code on this stack, so trust cached regions.
    if (error && error != -ENOENT) {
        struct shared_region_search search = {.thread = thread, .address = address};
        if (index == CACHED_REGIONS) REPEAT(SHARED_REGIONS, try_shared_region, &search);
        return region_holds(&thread->region, address) ? STACK_CONTINUES : STACK_DEFERRED;
    }
    if (!vma.end) return STACK_UNKNOWN_CODE;

    const struct module_entry before = thread->region.module;
    thread->region = (struct code_region){.start = vma.start, .end = vma.end, .file_offset = vma.file_offset};
    if (vma.file) {
        const struct module_entry* module = bpf_map_lookup_elem(&modules, &vma.file);
        if (!module) {
            thread->walk.unknown_file = vma.file;
            return STACK_DEFERRED;
        }
        thread->region.module = *module;
    }
    if (!thread->region.module.id) recognise_moved_code(thread, address);
    if (index == CACHED_REGIONS || before.id != thread->region.module.id) {
        const struct shared_region_key key = {.trace = thread->trace,
                                              .place = place_for_region(thread->trace, thread->region.start)};
        const struct code_region region = thread->region;  // Linux 6.1 rejects a map value inside a function's argument
        bpf_map_update_elem(&shared_regions, &key, &region, BPF_ANY);
    }
    if (index == CACHED_REGIONS) index = thread->next_region++;
    barrier_var(index);
    index %= CACHED_REGIONS;
    thread->regions[index] = thread->region;
    thread->verified_regions |= 1 << index;
    return STACK_CONTINUES;
}

struct row_search {
    __u32 module;
    __u32 file_offset;
    __u32 low;
    __u32 high;
    unwind_rule rule;
};

static long narrow_search(__u32 step, struct row_search* search) {
    if (search->low >= search->high) return 1;
    const __u32 middle = (search->low + search->high) / 2;
    const struct unwind_chunk_key key = {.module = search->module, .index = middle / ROWS_PER_CHUNK};
    const struct unwind_chunk* chunk = bpf_map_lookup_elem(&unwind_chunks, &key);
    __u64 place = middle % ROWS_PER_CHUNK;
    barrier_var(place);  // the verifier does not bound a remainder
    if (!chunk || place >= ROWS_PER_CHUNK) {
        search->rule = RULE_UNSUPPORTED;
        return 1;
    }
    if (chunk->rows[place].file_offset <= search->file_offset) {
        search->rule = chunk->rows[place].rule;
        search->low = middle + 1;
    } else {
        search->high = middle;
    }
    return 0;
}

// Global, so it is verified once.
__noinline unwind_rule search_rule(__u32 module, __u32 rows, __u32 file_offset) {
    struct row_search search = {.module = module, .file_offset = file_offset, .high = rows, .rule = RULE_NONE};
    REPEAT(MAX_SEARCH_STEPS, narrow_search, &search);
    return search.rule;
}

static __always_inline unwind_rule rule_for(const struct module_entry* module, __u64 frame) {
    const __u64 hash = mix(0, frame);
    __u64* cached = &rule_cache[hash >> (64 - RULE_CACHE_BITS)];
    const __u64 entry = *(volatile __u64*)cached;
    if (entry >> 32 == (__u32)hash) return entry;

    const unwind_rule rule = search_rule(module->id, module->rows, frame);
    *(volatile __u64*)cached = hash << 32 | rule;
    return rule;
}
