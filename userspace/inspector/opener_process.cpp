#include "inspector/opener_process.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <csignal>
#include <mutex>
#include <set>

#include "base/error.h"
#include "process/proc_files.h"

namespace heaptap {
namespace {

struct OpenerPids {
    std::mutex mutex;
    std::multiset<Pid> pids;
};

// Never destroyed, since a FileInspector may be static.
OpenerPids& opener_pids() {
    static auto* const pids = new OpenerPids;
    return *pids;
}

}  // namespace

OpenerProcess::OpenerProcess(std::string_view name) : status_file_(memfd_create("opener status", MFD_CLOEXEC)) {
    Fd far_end;
    if (status_file_) std::tie(socket_, far_end) = make_socket_pair();
    if (!socket_) throw Error("{}", errno_text());
    const std::scoped_lock lock(opener_pids().mutex);
    pid_ = spawn_helper(name, std::array{far_end.get(), status_file_.get()});
    far_end.reset();
    // A thread that waits for any child may reap this one, after which its pid could be another's, unlike this.
    proc_folder_.reset(open(proc_path(pid_, "").c_str(), O_PATH | O_CLOEXEC));
    if (!proc_folder_) throw Error("{}", errno_text());
    opener_pids().pids.insert(pid_);
}

OpenerProcess::~OpenerProcess() {
    kill();
    const std::scoped_lock lock(opener_pids().mutex);
    opener_pids().pids.erase(opener_pids().pids.find(pid_));
}

bool OpenerProcess::is_ours(Pid pid) {
    const std::scoped_lock lock(opener_pids().mutex);
    return opener_pids().pids.contains(pid);
}

OpenerStatus OpenerProcess::status() const {
    OpenerStatus status;
    return pread(status_file_.get(), &status, sizeof status, 0) == sizeof status ? status : OpenerStatus();
}

Duration OpenerProcess::cpu_time() const {
    const auto parser = static_cast<Pid>(status().parser);
    return read_cpu_time(pid_).value_or(Duration::zero()) +
           (parser == Pid{0} ? Duration::zero() : read_cpu_time(parser).value_or(Duration::zero()));
}

bool OpenerProcess::is_stopped() const {
    const auto stopped = [](Pid pid) { return read_status(pid).value_or(ProcessStatus()).stopped; };
    return stopped(pid_) || stopped(static_cast<Pid>(status().parser));
}

void OpenerProcess::kill() {
    if (!ended()) ::kill(-raw(pid_), SIGKILL);
}

void OpenerProcess::hang_up() {
    socket_.reset();
    const auto parser = static_cast<pid_t>(status().parser);
    if (parser != 0 && getpgid(parser) == raw(pid_)) ::kill(parser, SIGKILL);
    if (!ended()) ::kill(raw(pid_), SIGCONT);  // a stopped opener would never see the socket close
}

bool OpenerProcess::ended() {
    siginfo_t ending{};
    return faccessat(proc_folder_.get(), "stat", F_OK, 0) != 0 ||
           waitid(P_PID, raw(pid_), &ending, WEXITED | WNOHANG) != 0 || ending.si_pid != 0;
}

}  // namespace heaptap
