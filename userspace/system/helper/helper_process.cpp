#include "system/helper/helper_process.h"

#include <fcntl.h>
#include <poll.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <fstream>
#include <functional>
#include <mutex>
#include <set>
#include <thread>
#include <vector>

#include "base/error.h"
#include "base/fd.h"
#include "system/helper/channel.h"

namespace heaptap {
namespace {

constexpr Duration kEndCheckInterval = std::chrono::milliseconds(1);
constexpr Duration kMaxWaitAtExit = std::chrono::milliseconds(500);

/// Every helper leads a process group, whose id stays taken until its last member is reaped.
class HelperTable {
  public:
    /// Never destroyed, since threads may outlive main.
    static HelperTable& instance() {
        static auto* const table = new HelperTable;
        return *table;
    }

    void add(const std::function<Pid()>& spawn) {
        const std::scoped_lock lock(mutex_);
        in_use_.insert(spawn());
    }
    void dismiss(Pid pid) {
        const std::scoped_lock lock(mutex_);
        dismissed_.insert(in_use_.extract(pid));
    }
    bool contains(Pid pid) {
        const std::scoped_lock lock(mutex_);
        return in_use_.contains(pid) || dismissed_.contains(pid);
    }
    std::vector<Pid> list() {
        const std::scoped_lock lock(mutex_);
        std::vector<Pid> pids(in_use_.begin(), in_use_.end());
        pids.insert(pids.end(), dismissed_.begin(), dismissed_.end());
        return pids;
    }
    /// Returns whether no dismissed helper is left.
    bool reap() {
        const std::scoped_lock lock(mutex_);
        std::erase_if(dismissed_, [](Pid group) {
            pid_t reaped = 0;
            while ((reaped = waitpid(-raw(group), nullptr, WNOHANG)) > 0) continue;
            return reaped < 0;
        });
        return dismissed_.empty();
    }

  private:
    std::mutex mutex_;
    std::set<Pid> in_use_;
    std::set<Pid> dismissed_;
};

bool await(Duration patience, const std::function<bool()>& is_met) {
    const Instant deadline = now() + patience;
    while (!is_met()) {
        if (now() >= deadline) return false;
        std::this_thread::sleep_for(kEndCheckInterval);
    }
    return true;
}

Pid spawn_helper(std::string_view name, std::span<const int> descriptors) {
    // Duplicate them above their final numbers first, or one dup2 could overwrite the next source.
    const int end = kHelperSocket + static_cast<int>(descriptors.size());
    std::vector<Fd> moved;
    for (const int descriptor : descriptors) {
        if (!moved.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, end))) throw Error("{}", errno_text());
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int number = kHelperSocket; const Fd& each : moved)
        posix_spawn_file_actions_adddup2(&actions, each.get(), number++);
    posix_spawn_file_actions_addclosefrom_np(&actions, end);
    for (const int stream : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO})
        posix_spawn_file_actions_addopen(&actions, stream, "/dev/null", O_RDWR, 0);

    sigset_t all_signals;
    sigfillset(&all_signals);
    posix_spawnattr_t attributes;
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigmask(&attributes, &all_signals);
    posix_spawnattr_setsigdefault(&attributes, &all_signals);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGMASK | POSIX_SPAWN_SETSIGDEF);

    std::string first_word(name);
    const std::array<char*, 2> arguments{first_word.data(), nullptr};
    pid_t pid = 0;
    const int error = posix_spawn(&pid, "/proc/self/exe", &actions, &attributes, arguments.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw Error("{}", errno_text(error));
    return Pid{pid};
}

}  // namespace

HelperProcess::HelperProcess(std::string_view name, std::span<const int> descriptors) {
    Fd far_end;
    std::tie(socket_, far_end) = make_socket_pair();
    if (!socket_) throw Error("{}", errno_text());
    std::vector<int> given{far_end.get()};
    given.insert(given.end(), descriptors.begin(), descriptors.end());
    HelperTable::instance().reap();
    HelperTable::instance().add([&] { return pid_ = spawn_helper(name, given); });
}

HelperProcess::~HelperProcess() {
    hang_up();
    HelperTable::instance().dismiss(pid_);
    HelperTable::instance().reap();
}

bool HelperProcess::is_listening() const {
    pollfd hangup{.fd = socket_.get()};
    return socket_ && poll(&hangup, 1, 0) <= 0;
}

void HelperProcess::hang_up() {
    socket_.reset();
    if (!await_end({})) ::kill(-raw(pid_), SIGCONT);  // a stopped helper would never see its socket close
}

void HelperProcess::kill() const {
    if (!await_end({})) ::kill(-raw(pid_), SIGKILL);
}

// WNOWAIT leaves a zombie, so the pid cannot be reused, unless another thread reaps it by waiting for any child.
bool HelperProcess::await_end(Duration patience) const {
    return await(patience, [this] {
        siginfo_t ending{};
        return waitid(P_PID, raw(pid_), &ending, WEXITED | WNOHANG | WNOWAIT) != 0 || ending.si_pid != 0;
    });
}

std::vector<Pid> list_helpers() { return HelperTable::instance().list(); }
bool is_helper(Pid pid) { return HelperTable::instance().contains(pid); }

void adopt_orphans() { prctl(PR_SET_CHILD_SUBREAPER, 1); }

void reap_helpers() {
    await(kMaxWaitAtExit, [] { return HelperTable::instance().reap(); });
}

void begin_as_helper(std::string_view name) {
    prctl(PR_SET_NAME, std::string(name).c_str());
    // Wake on the parent's death: a stopped helper would never see its socket close. The signal also comes, harmlessly,
    // when the spawning thread ends.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
}

void make_helper_urgent() {
    setpriority(PRIO_PROCESS, 0, kUrgentNiceness);
    // With autogroups, each session has its own CPU share, and a thread's niceness counts only within its session.
    std::ofstream("/proc/self/autogroup") << kUrgentNiceness;
}

}  // namespace heaptap
