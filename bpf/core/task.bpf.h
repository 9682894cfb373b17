// Reads pids, RSS and file identities from a task and its address space.
#pragma once

#include "bpf/helpers/helpers.bpf.h"

static __always_inline struct upid* upid_at(struct pid* pid, __u32 level) {
    return (void*)pid + bpf_core_field_offset(struct pid, numbers) + (__u64)level * bpf_core_type_size(struct upid);
}

// The thread's id in heaptap's pid namespace, or 0 if it lives outside. bpf_get_ns_current_pid_tgid will not do: it
// fails for tasks in nested namespaces.
static __noinline __u32 visible_tid(struct task_struct* task) {
    if (own_pid_level == 0) return BPF_CORE_READ(task, pid);
    struct pid* pid = BPF_CORE_READ(task, thread_pid);
    if (BPF_CORE_READ(pid, level) < own_pid_level) return 0;
    struct upid* upid = upid_at(pid, own_pid_level);
    return (__u64)BPF_CORE_READ(upid, ns) == own_pid_namespace ? BPF_CORE_READ(upid, nr) : 0;
}

static __always_inline __u32 visible_pid(struct task_struct* task) {
    return own_pid_level == 0 ? BPF_CORE_READ(task, tgid) : visible_tid(BPF_CORE_READ(task, group_leader));
}

static __always_inline __u64 program_run_of(const struct task_struct* task) {
    return FIELD(task, self_exec_id) << 32 | FIELD(task, tgid);
}

// Whether `task` runs the image that `slot` traces. The kernel's pid filter is not enough: a link outlives an exec, and
// a perf event follows a vfork child.
static __always_inline bool is_traced(struct trace_slot* slot, const struct task_struct* task) {
    if (slot->program_run || !slot->image) return slot->program_run == program_run_of(task) && slot->image;
    struct task_struct* untyped = NULL;
    bpf_probe_read_kernel(&untyped, sizeof(void*), &task);
    const __u32 pid = visible_pid(untyped);
    const struct image_entry* image = bpf_map_lookup_elem(&images, &pid);
    if (!image || image->id != slot->image || image->exec_count != (__u32)FIELD(task, self_exec_id)) return false;
    slot->program_run = program_run_of(task);
    return true;
}

// True from Linux 6.2 on.
static __always_inline bool counts_rss_per_cpu(void) {
    return !bpf_core_field_exists(((struct mm_struct___atomic_rss*)NULL)->rss_stat.count);
}

struct rss_pages {
    __s64 all;
    __s64 file;  // includes shared memory
};

// RSS in pages, without the pending per-CPU or per-thread deltas. `mm` must be a pointer that the verifier can follow.
static __always_inline struct rss_pages batched_rss_pages(struct mm_struct* mm) {
    const struct mm_struct___atomic_rss* old = (void*)mm;
    if (!counts_rss_per_cpu()) {
        __s64 counts[MM_SHMEMPAGES + 1];  // copied, since 6.1's verifier cannot index an array of typedefs
        bpf_probe_read_kernel(counts, sizeof counts, &old->rss_stat);
        const __s64 file = counts[MM_FILEPAGES] + counts[MM_SHMEMPAGES];
        return (struct rss_pages){file + counts[MM_ANONPAGES], file};
    }
    const __s64 file = FIELD(mm, rss_stat[MM_FILEPAGES].count) + FIELD(mm, rss_stat[MM_SHMEMPAGES].count);
    return (struct rss_pages){file + FIELD(mm, rss_stat[MM_ANONPAGES].count), file};
}

struct counter_sum {
    __s64 total;
    __u64 per_cpu_parts;
};

static long add_cpu_part(__u32 cpu, struct counter_sum* sum) {
    __s32 part = 0;
    bpf_probe_read_kernel(&part, sizeof part, (void*)(sum->per_cpu_parts + per_cpu_offsets[cpu % MAX_CPUS]));
    sum->total += part;
    return 0;
}

static __noinline __u64 resident_bytes(struct mm_struct* mm, __u64 member) {
    struct counter_sum sum = {};
    const struct mm_struct___atomic_rss* old = (void*)mm;
    if (!counts_rss_per_cpu()) {
        const void* counts = (void*)mm + bpf_core_field_offset(old->rss_stat.count);
        bpf_probe_read_kernel(&sum.total, sizeof sum.total, counts + member * sizeof sum.total);
    } else {
        const struct percpu_counter* counter =
            (void*)mm + bpf_core_field_offset(mm->rss_stat) + member * bpf_core_type_size(struct percpu_counter);
        sum.total = BPF_CORE_READ(counter, count);
        sum.per_cpu_parts = (__u64)BPF_CORE_READ(counter, counters);
        REPEAT(cpu_count, add_cpu_part, &sum);
    }
    return sum.total > 0 ? sum.total << page_shift : 0;
}

static __always_inline void read_rss(struct mm_struct* mm, struct rss_reading* rss) {
    rss->anonymous = resident_bytes(mm, MM_ANONPAGES);
    rss->file = resident_bytes(mm, MM_FILEPAGES);
    rss->shared = resident_bytes(mm, MM_SHMEMPAGES);
    // The kernel raises hiwater_rss only just before RSS falls.
    const __u64 current = rss->anonymous + rss->file + rss->shared;
    const __u64 earlier = BPF_CORE_READ(mm, hiwater_rss) << page_shift;
    rss->max = current > earlier ? current : earlier;
}

// Identifies one version of one file, whichever mount or overlay it is reached through. Never 0.
static __always_inline __u64 file_key(struct file* file) {
    struct inode* inode = FIELD(file, f_inode);
    const struct inode___timespec* old = (void*)inode;
    const struct inode___private_timespec* renamed = (void*)inode;
    __u64 key = mix(mix(mix(0, FIELD(FIELD(inode, i_sb), s_dev)), FIELD(inode, i_ino)), FIELD(inode, i_size));
    if (bpf_core_field_exists(inode->i_mtime_sec)) {
        key = mix(mix(key, FIELD(inode, i_mtime_sec)), FIELD(inode, i_mtime_nsec));
    } else if (bpf_core_field_exists(old->i_mtime)) {
        key = mix(mix(key, FIELD(old, i_mtime.tv_sec)), FIELD(old, i_mtime.tv_nsec));
    } else {
        key = mix(mix(key, FIELD(renamed, __i_mtime.tv_sec)), FIELD(renamed, __i_mtime.tv_nsec));
    }
    return key | 1;
}

// The current task's slot, or NULL. `traces` maps pids to slot indexes.
static __always_inline struct trace_slot* slot_in(void* traces, const struct task_struct* task) {
    const __u32 pid = own_pid_level == 0 ? FIELD(task, tgid) : visible_pid((void*)bpf_get_current_task());
    const __u32* index = bpf_map_lookup_elem(traces, &pid);
    struct trace_slot* slot = index ? bpf_map_lookup_elem(&trace_slots, index) : NULL;
    return slot && is_traced(slot, task) ? slot : NULL;
}
