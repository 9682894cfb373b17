#include "system/helper/sandbox.h"

#include <fcntl.h>
#include <grp.h>
#include <linux/capability.h>
#include <linux/magic.h>
#include <sched.h>
#include <seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/vfs.h>
#include <sys/wait.h>

#include <csignal>
#include <sstream>

#include "base/wakeup.h"
#include "system/process/page_map.h"
#include "system/process/proc_files.h"

namespace heaptap {
namespace {

constexpr uid_t kNobody = 65534;
constexpr rlim_t kMaxStackBytes = 8 * kMebibyte;

void close_all_but(const std::vector<int>& kept) {
    const int last = std::max(STDERR_FILENO, kept.empty() ? 0 : std::ranges::max(kept));
    for (int descriptor = STDERR_FILENO + 1; descriptor < last; descriptor++) {
        if (std::ranges::count(kept, descriptor) == 0) close(descriptor);
    }
    closefrom(last + 1);
}

bool lower_limit(int resource, rlim_t soft, rlim_t hard) {
    rlimit limit{};
    getrlimit(resource, &limit);
    limit = {std::min(soft, limit.rlim_max), std::min(hard, limit.rlim_max)};
    return setrlimit(resource, &limit) == 0;
}

std::uint64_t data_bytes() {
    std::istringstream sizes(read_file_start("/proc/self/statm").value_or(""));
    std::uint64_t pages = 0;
    for (int field = 0; field < 6; field++) sizes >> pages;
    return pages * getpagesize();
}

// RLIMIT_DATA counts all private writable memory. Mapped files need no limit: they are reclaimable page cache.
bool set_limits(SandboxLimits limits) {
    sigset_t out_of_time;
    sigemptyset(&out_of_time);
    sigaddset(&out_of_time, SIGXCPU);
    pthread_sigmask(SIG_UNBLOCK, &out_of_time, nullptr);
    const rlim_t data = data_bytes() + limits.memory_bytes;
    return lower_limit(RLIMIT_DATA, data, data) && lower_limit(RLIMIT_STACK, kMaxStackBytes, kMaxStackBytes) &&
           lower_limit(RLIMIT_CPU, limits.cpu_seconds, limits.cpu_seconds + 1) &&
           lower_limit(RLIMIT_FSIZE, kMaxExchangeBytes, kMaxExchangeBytes) && lower_limit(RLIMIT_CORE, 0, 0);
}

// Without `allow_other`, FUSE refuses fstat to all but the user who mounted it, even on a file that is open.
bool is_on_fuse(int file) {
    struct statfs status {};
    return fstatfs(file, &status) == 0 && status.f_type == FUSE_SUPER_MAGIC;
}

// The systemd unit withholds CAP_SETUID, so the uid may stay 0. Without capabilities that only gives ownership of
// root's files, and the seccomp filter forbids opening any.
bool drop_rights(bool change_user) {
    if (change_user && setgroups(0, nullptr) == 0 && setresgid(kNobody, kNobody, kNobody) == 0) {
        std::ignore = setresuid(kNobody, kNobody, kNobody);
    }
    __user_cap_header_struct header{.version = _LINUX_CAPABILITY_VERSION_3};
    std::array<__user_cap_data_struct, _LINUX_CAPABILITY_U32S_3> none{};
    return syscall(SYS_capset, &header, none.data()) == 0 && prctl(PR_SET_DUMPABLE, 0) == 0 &&
           prctl(PR_SET_PDEATHSIG, SIGKILL) == 0;
}

// Loading the filter also sets no_new_privs. Without lseek and pwrite, the child cannot alter output already written.
bool filter_system_calls(Work work) {
    const std::unique_ptr<void, decltype(&seccomp_release)> filter(seccomp_init(SCMP_ACT_ERRNO(EPERM)),
                                                                   seccomp_release);
    bool added = filter != nullptr;
    const auto allow = [&](int call, std::initializer_list<scmp_arg_cmp> conditions = {}) {
        added = added &&
                seccomp_rule_add_array(filter.get(), SCMP_ACT_ALLOW, call, conditions.size(), conditions.begin()) == 0;
    };
    for (const int call : {SYS_read, SYS_pread64, SYS_write, SYS_close, SYS_fstat, SYS_getdents64, SYS_sendmsg,
                           SYS_recvmsg, SYS_brk, SYS_munmap, SYS_mremap, SYS_futex, SYS_sched_yield, SYS_exit_group}) {
        allow(call);
    }
    allow(SYS_newfstatat, {{3, SCMP_CMP_EQ, AT_EMPTY_PATH}});                   // glibc's fstat
    allow(SYS_mmap, {{3, SCMP_CMP_MASKED_EQ, MAP_SHARED | MAP_GROWSDOWN, 0}});  // those two escape RLIMIT_DATA
    allow(SYS_madvise, {{2, SCMP_CMP_EQ, MADV_DONTNEED}});
    for (const scmp_datum_t command : {F_GETFD, F_SETFD, F_GETFL}) allow(SYS_fcntl, {{1, SCMP_CMP_EQ, command}});
    if (work == Work::Census) {
        for (const int call :
             {SYS_mprotect, SYS_rt_sigaction, SYS_rt_sigprocmask, SYS_set_robust_list, SYS_rseq, SYS_sched_getaffinity,
              SYS_clock_gettime, SYS_clock_nanosleep, SYS_getrusage, SYS_exit}) {
            allow(call);
        }
        allow(SYS_nanosleep);  // ThreadSanitizer's own thread would spin without it
        allow(SYS_madvise, {{2, SCMP_CMP_EQ, MADV_HUGEPAGE}});
        allow(SYS_ioctl, {{1, SCMP_CMP_EQ, kScanPageMap}});
        allow(SYS_clone, {{0, SCMP_CMP_MASKED_EQ, CLONE_THREAD, CLONE_THREAD}});
        // A filter cannot see the flags of clone3. On ENOSYS glibc uses clone.
        added = added && seccomp_rule_add(filter.get(), SCMP_ACT_ERRNO(ENOSYS), SYS_clone3, 0) == 0;
    }
    return added && seccomp_load(filter.get()) == 0;
}

}  // namespace

bool confine(const std::vector<int>& kept, SandboxLimits limits, Work work) {
    const bool change_user = geteuid() == 0 && std::ranges::none_of(kept, is_on_fuse);
    close_all_but(kept);
    return set_limits(limits) && drop_rights(change_user) && filter_system_calls(work);
}

SandboxedChild::SandboxedChild(StallGuard& guard, Terms terms, const std::function<int(int socket)>& main)
    : guard_(guard) {
    Fd far_end;
    std::tie(socket_, far_end) = make_socket_pair();
    pid_ = socket_ ? fork() : -1;
    if (pid_ == 0) {
        prctl(PR_SET_NAME, terms.name);
        std::erase(terms.kept, -1);
        terms.kept.push_back(far_end.get());
        _exit(confine(terms.kept, terms.limits, terms.work) ? main(far_end.get()) : kChildUnconfined);
    }
    if (pid_ < 0) error_ = errno;
    guard_.set_child(std::max(pid_, 0));
}

int SandboxedChild::serve(const std::function<std::optional<Fd>(Packet&)>& answer,
                          const std::function<void(const Packet&)>& obey) {
    while (true) {
        if (!wait_readable({socket_.get(), kHelperSocket}, kForever)) continue;
        if (wait_readable({kHelperSocket}, Duration::zero())) {
            const std::optional<Packet> order = obey ? receive_packet(kHelperSocket) : std::nullopt;
            if (!order) break;
            obey(*order);
            continue;
        }
        std::optional<Packet> packet = receive_packet(socket_.get());
        std::optional<Fd> file = packet ? answer(*packet) : std::nullopt;
        if (!file) break;
        const bool sent = send_packet(socket_.get(), {}, {{Slot::File, file->get()}});
        guard_.close(std::move(*file));
        if (!sent) break;
    }
    kill(pid_, SIGKILL);  // a child that is already exiting keeps its own status
    int status = 0;
    waitpid(pid_, &status, 0);
    guard_.set_child(0);
    return status;
}

std::optional<Fd> ask_opener(int socket, ByteSpan request, const Attachments& attachments) {
    std::optional<Packet> reply = send_packet(socket, request, attachments) ? receive_packet(socket) : std::nullopt;
    return reply ? std::optional(std::move(reply->descriptors[Slot::File])) : std::nullopt;
}

}  // namespace heaptap
