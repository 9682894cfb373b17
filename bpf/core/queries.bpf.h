// Programs that heaptap runs on itself, to learn what only the kernel knows.
#pragma once

#include "bpf/core/task.bpf.h"

SIZED_MAP(per_cpu_marker, BPF_MAP_TYPE_PERCPU_ARRAY, 0, sizeof(__u64), 1);

// Per-CPU offsets are learned from a per-CPU map of our own, since all per-CPU objects share them. The kernel's table
// of them is reachable only through kallsyms, which often lacks data symbols.
static long learn_cpu_offset(__u32 cpu, __u64* base) {
    const __u32 first = 0;
    const void* element = bpf_map_lookup_percpu_elem(&per_cpu_marker, &first, cpu);
    if (!element) return 0;
    __u64 address = 0;
    bpf_probe_read_kernel(&address, sizeof address, &element);  // turns the pointer into a number
    per_cpu_offsets[cpu % MAX_CPUS] = address - *base;
    return 0;
}

SEC("raw_tp")
int learn_host(void* context) {
    struct pid* pid = BPF_CORE_READ((struct task_struct*)bpf_get_current_task(), thread_pid);
    own_pid_level = BPF_CORE_READ(pid, level);
    struct upid* upid = upid_at(pid, own_pid_level);
    own_pid_namespace = (__u64)BPF_CORE_READ(upid, ns);

    if (!counts_rss_per_cpu()) return 0;
    const void* marker = &per_cpu_marker;
    struct bpf_array* array = NULL;
    bpf_probe_read_kernel(&array, sizeof array, &marker);
    __u64 base = 0;
    bpf_probe_read_kernel(&base, sizeof base, (void*)array + bpf_core_field_offset(array->pptrs));
    REPEAT(cpu_count, learn_cpu_offset, &base);
    return 0;
}

static long identify_vma(struct task_struct* task, struct vm_area_struct* vma, __u64* key) {
    struct file* file = FIELD(vma, vm_file);
    if (file) *key = file_key(file);
    return 0;
}

// Finds the key of the file that the caller has mapped at an address. stat cannot: on overlayfs and btrfs it reports a
// different device or inode number than the mapped inode has. A program returns only 32 bits, so the second argument is
// a shift, 0 or 32, that picks a half of the key. Returns 0 if the caller's mmap lock is held.
SEC("raw_tp")
int identify_file(struct bpf_raw_tracepoint_args* context) {
    __u64 key = 0;
    FIND_VMA(context->args[0], identify_vma, &key);
    return (int)(key >> (context->args[1] & 32));
}
