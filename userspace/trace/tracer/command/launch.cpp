#include "trace/tracer/command/launch.h"

#include <grp.h>
#include <pwd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include <array>
#include <charconv>

#include "base/error.h"

namespace heaptap {
namespace {

// The same exit statuses as env(1).
constexpr int kOwnFailure = 125;
constexpr int kCannotRun = 126;
constexpr int kNotFound = 127;

const passwd* find_user(const std::string& name) {
    const passwd* user = getpwnam(name.c_str());
    uid_t id = 0;
    const auto [end, error] = std::from_chars(name.data(), name.data() + name.size(), id);
    if (user == nullptr && error == std::errc{} && end == name.data() + name.size()) user = getpwuid(id);
    if (user == nullptr) throw Error("no such user: '{}'; give a name or id from /etc/passwd", name);
    return user;
}

[[noreturn]] void give_up(const Fd& channel, const std::string& complaint, int status) {
    send(channel.get(), complaint.data(), complaint.size(), MSG_NOSIGNAL);
    _exit(status);
}

[[noreturn]] void become(std::vector<std::string> command, const passwd* user, const Fd& channel) {
    char word = 0;
    if (TEMP_FAILURE_RETRY(read(channel.get(), &word, 1)) != 1) _exit(kOwnFailure);
    if (user != nullptr) {
        setenv("HOME", user->pw_dir, 1);
        setenv("USER", user->pw_name, 1);
        setenv("LOGNAME", user->pw_name, 1);
        const passwd account = *user;
        const std::string name = account.pw_name;
        if (initgroups(name.c_str(), account.pw_gid) != 0 || setgid(account.pw_gid) != 0 ||
            setuid(account.pw_uid) != 0) {
            give_up(channel,
                    fmt::format("cannot become {} ({}); --user needs CAP_SETUID and CAP_SETGID", name, errno_text()),
                    kOwnFailure);
        }
    }
    std::vector<char*> arguments;
    arguments.reserve(command.size() + 1);
    for (std::string& argument : command) arguments.push_back(argument.data());
    arguments.push_back(nullptr);
    execvp(arguments[0], arguments.data());
    const int error = errno;
    give_up(channel, fmt::format("cannot run '{}': {}", command[0], errno_text(error)),
            error == ENOENT ? kNotFound : kCannotRun);
}

}  // namespace

Launch::Launch(const std::vector<std::string>& command, const std::optional<std::string>& user) {
    const passwd* account = user ? find_user(*user) : nullptr;
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0)
        throw Error("cannot make a socket: {}", errno_text());
    channel_.reset(ends[0]);
    const Fd far_end(ends[1]);
    const pid_t child = fork();
    if (child < 0) throw Error("cannot fork: {}", errno_text());
    if (child == 0) {
        channel_.reset();
        become(command, account, far_end);
    }
    pid_ = Pid{child};
    process_.reset(static_cast<int>(syscall(SYS_pidfd_open, child, 0)));
    if (!process_) throw Error("cannot watch the command: {}", errno_text());
}

void Launch::release() { send(channel_.get(), "!", 1, MSG_NOSIGNAL); }

std::optional<std::string> Launch::failure() const {
    std::string complaint(4096, '\0');
    const ssize_t length = recv(channel_.get(), complaint.data(), complaint.size(), MSG_DONTWAIT);
    return length > 0 ? std::optional(complaint.substr(0, length)) : std::nullopt;
}

}  // namespace heaptap
