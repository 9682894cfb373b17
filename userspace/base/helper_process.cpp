#include "base/helper_process.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include <array>
#include <csignal>
#include <fstream>
#include <vector>

#include "base/error.h"
#include "base/fd.h"

namespace heaptap {

Pid spawn_helper(std::string_view name, std::span<const int> descriptors) {
    // Above the numbers that they are to have, or moving one could close the next.
    const int end = kFirstHelperDescriptor + static_cast<int>(descriptors.size());
    std::vector<Fd> moved;
    for (const int descriptor : descriptors) {
        if (!moved.emplace_back(fcntl(descriptor, F_DUPFD_CLOEXEC, end))) throw Error("{}", errno_text());
    }
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    for (int number = kFirstHelperDescriptor; const Fd& each : moved)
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

void begin_as_helper(std::string_view name) {
    prctl(PR_SET_NAME, std::string(name).c_str());
    // A stopped helper would never see its socket end. The signal also comes, harmlessly, at the end of the thread that
    // started it.
    prctl(PR_SET_PDEATHSIG, SIGCONT);
}

void make_helper_urgent() {
    setpriority(PRIO_PROCESS, 0, kUrgentNiceness);
    // With autogroups each session has a share of its own, and a thread's niceness counts only within that.
    std::ofstream("/proc/self/autogroup") << kUrgentNiceness;
}

}  // namespace heaptap
