// The few kernel fields in use, relocated at load time (CO-RE). A ___suffix marks another kernel version's layout.
#pragma once

#include <linux/bpf.h>
#include <linux/bpf_perf_event.h>
#include <linux/ptrace.h>
#include <linux/types.h>
#include <stdbool.h>
#include <stddef.h>

#include <bpf/bpf_core_read.h>
#include <bpf/bpf_helpers.h>

enum {
    MIN_PAGE_BYTES = 4096,
    VM_WRITE = 0x2,
    VM_EXEC = 0x4,
    VM_LOCKED = 0x2000,
    VM_LOCKONFAULT = 0x80000,
    VM_HUGETLB = 0x400000,
    PROT_NONE = 0,
    PROT_EXEC = 0x4,
    MAP_FIXED = 0x10,
    MAP_ANONYMOUS = 0x20,
    MAP_DENYWRITE = 0x800,
    MAP_LOCKED = 0x2000,
    MAP_POPULATE = 0x8000,
    MAP_FIXED_NOREPLACE = 0x100000,
    MREMAP_FIXED = 2,
    MADV_POPULATE_READ = 22,
    MADV_POPULATE_WRITE = 23,
    CLONE_ARGS_STACK = 40,  // the offset of `stack` in struct clone_args; `stack_size` follows
    GFP_ZERO = 0x100,
    MAX_KERNEL_STACK_BYTES = 32768,  // or one page, if that is larger
    RWSEM_WRITER_LOCKED = 1,
    PF_KTHREAD = 0x200000,
    TASK_NEW = 0x800,
    SIGKILL = 9,
    SIGCHLD = 17,
    SIGSTOP = 19,
    ENOENT = 2,
    EBUSY = 16,
    EEXIST = 17,
    MM_FILEPAGES = 0,
    MM_ANONPAGES = 1,
    MM_SHMEMPAGES = 3,
};

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

typedef struct {
    int counter;
} atomic_t;

typedef struct {
    long counter;
} atomic64_t;

struct percpu_counter {
    __s64 count;
    __s32* counters;
};

struct xol_area {
    unsigned long vaddr;
};

struct uprobes_state {
    struct xol_area* xol_area;
};

struct seqcount {
    unsigned int sequence;
};

struct rb_node {
    struct rb_node* rb_right;
    struct rb_node* rb_left;
};

struct rb_root {
    struct rb_node* rb_node;
};

struct rw_semaphore {
    atomic64_t count;
};

struct mm_struct {
    struct rb_root mm_rb;
    struct rw_semaphore mmap_lock;
    unsigned long hiwater_rss;
    unsigned long def_flags;
    unsigned long brk;
    unsigned long start_stack;
    unsigned long arg_start;
    unsigned long arg_end;
    struct file* exe_file;
    struct percpu_counter rss_stat[4];
    struct uprobes_state uprobes_state;
    struct seqcount mm_lock_seq;
};

struct mm_rss_stat {
    atomic64_t count[4];
};

struct mm_struct___atomic_rss {
    struct mm_rss_stat rss_stat;
};

struct mm_struct___plain_sequence {
    int mm_lock_seq;
};

struct timespec64 {
    __s64 tv_sec;
    long tv_nsec;
};

struct super_block {
    __u32 s_dev;
};

struct inode {
    struct super_block* i_sb;
    unsigned long i_ino;
    unsigned int i_nlink;
    long long i_size;
    __s64 i_mtime_sec;
    __u32 i_mtime_nsec;
};

struct inode___timespec {
    struct timespec64 i_mtime;
};

struct inode___private_timespec {
    struct timespec64 __i_mtime;
};

struct qstr {
    const char* name;
};

struct dentry {
    struct dentry* d_parent;
    struct qstr d_name;
};

struct path {
    struct dentry* dentry;
};

struct file {
    struct inode* f_inode;
    struct path f_path;
};

struct fdtable {
    unsigned int max_fds;
    struct file** fd;
};

struct files_struct {
    struct fdtable* fdt;
};

struct vm_area_struct {
    unsigned long vm_start;
    unsigned long vm_end;
    struct mm_struct* vm_mm;
    struct rb_node vm_rb;
    unsigned long vm_flags;
    unsigned long vm_pgoff;
    struct file* vm_file;
};

struct vm_unmapped_area_info {
    unsigned long length;
};

struct perf_sample_data {
    __u64 sample_flags;
    __u64 data_page_size;
};

struct bpf_perf_event_data_kern {
    struct perf_sample_data* data;
};

struct pid_namespace;

struct upid {
    int nr;
    struct pid_namespace* ns;
};

struct pid {
    unsigned int level;
    struct upid numbers[1];
};

struct signal_struct {
    atomic_t live;
    int group_exit_code;
    unsigned long maxrss;
    struct mm_struct* oom_mm;
};

struct kernfs_node {
    __u64 id;
};

struct cgroup_subsys_state {
    struct cgroup* cgroup;
    struct cgroup_subsys_state* parent;
};

struct cgroup {
    struct cgroup_subsys_state self;
    struct kernfs_node* kn;
};

struct css_set {
    struct cgroup* dfl_cgrp;
};

struct thread_struct {
    unsigned long fsbase;  // on x86-64
    struct {
        unsigned long tp_value;
    } uw;  // on arm64
};

struct pt_regs___kernel {
    unsigned long sp;
};

struct signal_set {
    unsigned long sig[1];
};

struct task_struct {
    unsigned int __state;
    unsigned int flags;
    struct mm_struct* mm;
    int exit_code;
    int pid;
    int tgid;
    unsigned int ptrace;
    unsigned in_execve : 1;
    struct task_struct* real_parent;
    struct task_struct* parent;  // its ptracer, if it has one
    struct task_struct* group_leader;
    struct pid* thread_pid;
    struct completion* vfork_done;
    __u64 start_time;
    unsigned long min_flt;
    unsigned long maj_flt;
    __u64 self_exec_id;
    char comm[16];
    struct signal_struct* signal;
    struct signal_set blocked;
    unsigned long sas_ss_sp;
    size_t sas_ss_size;
    struct uprobe_task* utask;
    struct css_set* cgroups;
    struct files_struct* files;
    void* stack;
    struct thread_struct thread;
};

struct task_struct___long_state {
    long state;
};

struct bpf_array {
    void* pptrs[1];
};

struct bpf_iter_meta {
    struct seq_file* seq;
};

struct bpf_iter__task {
    struct bpf_iter_meta* meta;
    struct task_struct* task;
};

#pragma clang attribute pop
