// Follows program images through fork, exec and exit, and reads the true max RSS of each as it ends.
#pragma once

#include "bpf/core/task.bpf.h"
#include "bpf/core/thread.bpf.h"
#include "bpf/sources/code_changes.bpf.h"

enum { MAX_CGROUP_DEPTH = 32, MAX_ANCESTORS = 16 };

struct exec_event {
    struct image_begin_event begin;
    char cmdline[MAX_CMDLINE_BYTES];
};

// Only on_exec uses it, and the kernel never runs a tracepoint program twice at once on one CPU.
SIZED_MAP(exec_scratch, BPF_MAP_TYPE_PERCPU_ARRAY, 0, sizeof(struct exec_event), 1);

static __always_inline void send_image_event(void* context, void* event, __u64 size) {
    if (bpf_perf_event_output(context, &image_events, BPF_F_CURRENT_CPU, event, size)) {
        __sync_fetch_and_add(&lost_image_events, 1);
    }
}

static __always_inline bool in_selected_cgroup(struct task_struct* task) {
    struct cgroup* cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp);
    for (int depth = 0; cgroup && depth < MAX_CGROUP_DEPTH; depth++) {
        const __u64 id = BPF_CORE_READ(cgroup, kn, id);
        if (bpf_map_lookup_elem(&selected_cgroups, &id)) return true;
        cgroup = BPF_CORE_READ(cgroup, self.parent, cgroup);
    }
    return false;
}

// A program may rename its main thread, as Node does, so the name of its file counts too.
static __always_inline bool has_selected_name(struct task_struct* task) {
    struct comm_key key = {};
    BPF_CORE_READ_STR_INTO(&key.name, task, group_leader, comm);
    if (bpf_map_lookup_elem(&selected_comms, &key)) return true;
    key = (struct comm_key){};
    bpf_probe_read_kernel_str(key.name, sizeof key.name, BPF_CORE_READ(task, mm, exe_file, f_path.dentry, d_name.name));
    return bpf_map_lookup_elem(&selected_comms, &key);
}

static __noinline __u32 selection_flag(struct task_struct* task) {
    const bool selected =
        select_all || (select_by_name && has_selected_name(task)) || (select_by_cgroup && in_selected_cgroup(task));
    return selected ? IMAGE_SELECTED : 0;
}

static __noinline void describe(struct task_struct* task, __u32 flags, struct image_identity* identity) {
    identity->pid = visible_pid(task);
    identity->parent_pid = visible_pid(BPF_CORE_READ(task, real_parent));
    identity->live_thread = visible_tid(task);
    identity->flags = flags;
    identity->cgroup = BPF_CORE_READ(task, cgroups, dfl_cgrp, kn, id);
    identity->process_start = BPF_CORE_READ(task, group_leader, start_time);
    BPF_CORE_READ_STR_INTO(&identity->comm, task, group_leader, comm);
}

// Returns the id of the new image, or 0 if the table is full or, with BPF_NOEXIST, the pid already has an image.
static __noinline __u32 add_image(struct task_struct* task, __u32 pid, __u32 flags, __u64 update) {
    const struct image_entry image = {
        .id = new_image_id(),
        .flags = flags,
        .exec_count = BPF_CORE_READ(task, self_exec_id),
    };
    const long error = image.id ? bpf_map_update_elem(&images, &pid, &image, update) : -EBUSY;
    if (error) {
        if (error != -EEXIST) __sync_fetch_and_add(&lost_image_events, 1);
        return 0;
    }
    const __u64 mm = (__u64)BPF_CORE_READ(task, mm);
    const struct address_space space = {.image = image.id, .pid = pid};
    bpf_map_update_elem(&address_spaces, &mm, &space, BPF_ANY);
    return image.id;
}

static __always_inline void send_end(void* context, struct task_struct* task, __u32 image, __u32 flags) {
    struct signal_struct* signal = BPF_CORE_READ(task, signal);
    const __u32 group_status = BPF_CORE_READ(signal, group_exit_code);
    struct image_end_event event = {
        .header = event_header(EVENT_IMAGE_END, image, bpf_ktime_get_ns()),
        .flags = flags | (BPF_CORE_READ(signal, oom_mm) ? IMAGE_OOM_KILLED : 0),
        .wait_status = group_status ? group_status : BPF_CORE_READ(task, exit_code),
        .getrusage_max_rss = BPF_CORE_READ(signal, maxrss) << page_shift,
    };
    send_image_event(context, &event, sizeof event);
}

// `owner` is the pid that must own the address space, since a vfork child only borrows it; 0 for any.
static __always_inline void send_rss(void* context, struct mm_struct* mm, __u32 owner, bool final) {
    const __u64 key = (__u64)mm;
    const struct address_space* space = bpf_map_lookup_elem(&address_spaces, &key);
    if (!space || (owner && space->pid != owner)) return;
    struct image_rss_event event = {.header = event_header(EVENT_IMAGE_RSS, space->image, bpf_ktime_get_ns()),
                                    .final = final};
    if (final && bpf_map_delete_elem(&address_spaces, &key)) return;  // another exiting thread was first
    read_rss(mm, &event.rss);
    send_image_event(context, &event, sizeof event);
}

static __always_inline void send_own_rss(void* context, struct task_struct* task, bool final) {
    const __u32 pid = visible_pid(task);
    if (pid) send_rss(context, BPF_CORE_READ(task, mm), pid, final);
}

SEC("raw_tp/sched_process_fork")
int on_fork(struct bpf_raw_tracepoint_args* context) {
    struct task_struct* parent = (void*)context->args[0];
    struct task_struct* child = (void*)context->args[1];
    if (BPF_CORE_READ(child, pid) != BPF_CORE_READ(child, tgid) || !BPF_CORE_READ(child, mm)) return 0;
    const __u32 pid = visible_pid(child);
    if (!pid) return 0;

    const __u32 parent_pid = visible_pid(parent);
    inherit_guard(parent_pid, pid);
    const struct image_entry* origin = bpf_map_lookup_elem(&images, &parent_pid);
    const __u32 flags =
        IMAGE_FORKED | (origin && origin->flags & IMAGE_SELECTED ? IMAGE_SELECTED : selection_flag(child));
    if (!(flags & IMAGE_SELECTED) && !watch_all) {
        if (bpf_map_lookup_elem(&images, &pid))
            bpf_map_delete_elem(&images, &pid);  // left by an earlier holder of the pid
        return 0;
    }
    if (BPF_CORE_READ(child, mm) == BPF_CORE_READ(parent, mm)) {
        const struct image_entry borrower = {.flags = flags};
        if (bpf_map_update_elem(&images, &pid, &borrower, BPF_ANY)) __sync_fetch_and_add(&lost_image_events, 1);
        return 0;
    }
    struct image_begin_event event = {.predecessor = origin ? origin->id : 0};
    event.header = event_header(EVENT_IMAGE_BEGIN, add_image(child, pid, flags, BPF_ANY), bpf_ktime_get_ns());
    if (!event.header.subject) return 0;
    describe(child, flags, &event.identity);
    send_image_event(context, &event, sizeof event);
    return 0;
}

SEC("raw_tp/sched_process_exec")
int on_exec(struct bpf_raw_tracepoint_args* context) {
    struct task_struct* task = (void*)context->args[0];
    const __u32 pid = visible_pid(task);
    if (!pid) return 0;
    drop_guard(pid);

    const struct image_entry* entry = bpf_map_lookup_elem(&images, &pid);
    const struct image_entry old = entry ? *entry : (struct image_entry){};
    if (old.id) {
        const __u32 old_tid = context->args[1];
        bpf_map_delete_elem(&threads, &old_tid);
        send_end(context, task, old.id, IMAGE_EXECED);
    }
    const __u32 flags = old.flags & IMAGE_SELECTED ? IMAGE_SELECTED : selection_flag(task);
    if (!flags && !watch_all) return 0;

    const __u32 first = 0;
    struct exec_event* event = bpf_map_lookup_elem(&exec_scratch, &first);
    const __u32 image = add_image(task, pid, flags, BPF_ANY);
    if (!event || !image) return 0;
    // The kernel has just written the arguments, so they are resident. Reading /proc would miss a short-lived process.
    const __u64 arguments = BPF_CORE_READ(task, mm, arg_start);
    __u64 bytes = BPF_CORE_READ(task, mm, arg_end) - arguments;
    if (bytes > MAX_CMDLINE_BYTES) bytes = MAX_CMDLINE_BYTES;
    if (bpf_probe_read_user(event->cmdline, bytes, (void*)arguments)) bytes = 0;
    event->begin = (struct image_begin_event){
        .header = event_header(EVENT_IMAGE_BEGIN, image, bpf_ktime_get_ns()),
        .predecessor = old.id,
        .cmdline_bytes = bytes,
    };
    describe(task, flags, &event->begin.identity);
    send_image_event(context, event, sizeof event->begin + bytes);
    return 0;
}

SEC("raw_tp/sched_process_exit")
int on_exit(struct bpf_raw_tracepoint_args* context) {
    struct task_struct* task = (void*)context->args[0];
    const __u32 tid = BPF_CORE_READ(task, pid);
    if (bpf_map_lookup_elem(&threads, &tid)) bpf_map_delete_elem(&threads, &tid);
    if (BPF_CORE_READ(task, signal, live.counter)) return 0;

    const __u32 pid = visible_pid(task);
    count_unseen_vfork_child(task);
    drop_guard(pid);
    const struct image_entry* entry = bpf_map_lookup_elem(&images, &pid);
    if (!entry) return 0;
    const __u32 image = entry->id;
    send_own_rss(context, task, true);  // on older kernels the mm is gone by now, and on_exit_mmap reports it
    if (!bpf_map_delete_elem(&images, &pid) && image) send_end(context, task, image, 0);
    return 0;
}

SEC("raw_tp/sched_prepare_exec")
int on_prepare_exec(struct bpf_raw_tracepoint_args* context) {
    count_unseen_vfork_child((void*)context->args[0]);
    send_own_rss(context, (void*)context->args[0], true);
    return 0;
}

SEC("fentry/exit_mmap")
int on_exit_mmap(__u64* context) {
    struct mm_struct* mm = NULL;
    const __u64 argument = context[0];
    bpf_probe_read_kernel(&mm, sizeof(void*), &argument);  // makes the pointer a scalar for the verifier
    send_rss(context, mm, 0, true);
    return 0;
}

// arm64 has fentry only from Linux 6.4.
SEC("kprobe/exit_mmap")
int on_exit_mmap_probe(struct pt_regs* regs) {
    send_rss(regs, (void*)first_argument_of(regs), 0, true);
    return 0;
}

// The OOM reaper unmaps a victim's memory without raising hiwater_rss, so the peak must be read before it runs.
SEC("raw_tp/signal_generate")
int on_signal(struct bpf_raw_tracepoint_args* context) {
    if ((int)context->args[0] == SIGKILL) send_own_rss(context, (void*)context->args[2], false);
    return 0;
}

struct ancestor_search {
    struct task_struct* task;
    __u32 image;
};

static long try_parent(__u32 step, struct ancestor_search* search) {
    struct task_struct* child = search->task;
    search->task = BPF_CORE_READ(child, real_parent);
    const __u32 pid = visible_pid(search->task);
    const struct image_entry* image = bpf_map_lookup_elem(&images, &pid);
    if (image && image->flags & IMAGE_SELECTED) search->image = image->id;
    return !pid || search->image;
}

// The image of the task's nearest selected ancestor, or 0.
static __always_inline __u32 selected_ancestor(struct task_struct* task) {
    struct ancestor_search search = {.task = task};
    REPEAT(MAX_ANCESTORS, try_parent, &search);
    return search.image;
}

// The kernel skips a tracepoint program while another run of it is preempted on the same CPU.
static __always_inline bool exec_was_missed(struct task_struct* task, const struct image_entry* image) {
    if (!image->id || image->exec_count == (__u32)BPF_CORE_READ(task, self_exec_id)) return false;
    return !BPF_CORE_READ_BITFIELD_PROBED(task, in_execve);
}

static __always_inline __u64 state_of(const struct task_struct* task) {
    const struct task_struct___long_state* old = (void*)task;
    return bpf_core_field_exists(task->__state) ? BPF_CORE_READ(task, __state) : BPF_CORE_READ(old, state);
}

// Adopts unknown processes that match a selector. Writes the status of every followed image, and of every other
// descendant of a selected image.
SEC("iter/task")
int scan_tasks(struct bpf_iter__task* context) {
    struct task_struct* typed = context->task;
    if (!typed || !typed->mm || typed->flags & PF_KTHREAD) return 0;
    if (typed->pid != typed->tgid && typed->group_leader->mm) return 0;
    // Before its fork tracepoint, while borrowing its parent's memory and after its last exit, a task has no image.
    if (state_of(typed) & TASK_NEW || typed->vfork_done || !typed->signal->live.counter) return 0;

    struct task_struct* task = NULL;
    bpf_probe_read_kernel(&task, sizeof(void*), &typed);
    const __u32 pid = visible_pid(task);
    if (!pid) return 0;
    struct image_status status = {};
    struct image_entry* image = bpf_map_lookup_elem(&images, &pid);
    if (image && exec_was_missed(task, image)) {
        drop_guard(pid);
        add_image(task, pid, (image->flags & IMAGE_SELECTED) | IMAGE_ADOPTED, BPF_ANY);
    } else if (!image || !(image->flags & IMAGE_SELECTED)) {
        __u32 flags = bpf_map_lookup_elem(&selected_pids, &pid) ? IMAGE_SELECTED : selection_flag(task);
        if (!flags && (select_descendants || !watch_all)) status.ancestor = selected_ancestor(task);
        if (status.ancestor && select_descendants) flags = IMAGE_SELECTED;
        if (image) {
            image->flags |= flags;
        } else if (flags || watch_all) {
            add_image(task, pid, flags | IMAGE_ADOPTED, BPF_NOEXIST);
        }
    }
    image = bpf_map_lookup_elem(&images, &pid);
    if (image ? !image->id : !status.ancestor) return 0;

    status.image = image ? image->id : 0;
    describe(task, image ? image->flags : 0, &status.identity);
    read_rss(BPF_CORE_READ(task, mm), &status.rss);
    bpf_seq_write(context->meta->seq, &status, sizeof status);
    return 0;
}
