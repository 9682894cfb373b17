#include "support/child.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "support/guest.h"
#include "support/paths.h"

namespace heaptap::test {
namespace {

Fd memory_file() {
    Fd file(memfd_create("output", MFD_CLOEXEC));
    fcntl(file.get(), F_SETFL, O_APPEND);  // several processes may share it
    return file;
}

std::string contents(const Fd& file) { return read_text(fmt::format("/proc/self/fd/{}", file.get())); }

}  // namespace

Child::Child(const Arguments& arguments, const std::string& folder) : out_(memory_file()), err_(memory_file()) {
    std::array<int, 2> ends{};
    if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("no pipe: {}", errno_text());
    const Fd read_end(ends[0]);
    input_.reset(ends[1]);

    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_adddup2(&actions, read_end.get(), STDIN_FILENO);
    posix_spawn_file_actions_adddup2(&actions, out_.get(), STDOUT_FILENO);
    posix_spawn_file_actions_adddup2(&actions, err_.get(), STDERR_FILENO);
    if (!folder.empty()) posix_spawn_file_actions_addchdir_np(&actions, folder.c_str());

    // A shell starts background jobs with SIGINT ignored, which the tests of Ctrl-C must not inherit.
    posix_spawnattr_t attributes;
    sigset_t all;
    sigfillset(&all);
    posix_spawnattr_init(&attributes);
    posix_spawnattr_setsigdefault(&attributes, &all);
    posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGDEF);

    Arguments words = arguments;
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    const int error = posix_spawnp(&pid_, argv[0], &actions, &attributes, argv.data(), environ);
    posix_spawnattr_destroy(&attributes);
    posix_spawn_file_actions_destroy(&actions);
    if (error != 0) throw Error("cannot start {}: {}", arguments[0], errno_text(error));
}

Child::~Child() {
    if (status_) return;
    kill(pid_, SIGKILL);
    waitpid(pid_, nullptr, 0);
}

std::string Child::out() const { return contents(out_); }
std::string Child::err() const { return contents(err_); }

bool Child::running() {
    int status = 0;
    if (!status_ && waitpid(pid_, &status, WNOHANG) == pid_) {
        status_ = WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
    }
    return !status_;
}

void Child::send(std::string_view text) const {
    if (write(input_.get(), text.data(), text.size()) != std::ssize(text)) throw Error("cannot write to {}", pid_);
}

void Child::signal(int number) const {
    if (!status_) kill(pid_, number);
}

void Child::wait_while_running(const std::function<bool()>& condition, std::string_view what) {
    eventually([&] { return condition() || !running(); });
    if (!condition()) throw Error("process {} never printed {}. Its errors:\n{}", pid_, what, err());
}

std::string Child::read_line() {
    wait_while_running([&] { return out().find('\n', consumed_) != std::string::npos; }, "a line");
    const std::string text = out();
    std::string line = text.substr(consumed_, text.find('\n', consumed_) - consumed_);
    consumed_ += line.size() + 1;
    return line;
}

std::string Child::ask(std::string_view line) {
    send(fmt::format("{}\n", line));
    return read_line();
}

void Child::wait_for_err(std::string_view text) {
    wait_while_running([&] { return err().find(text) != std::string::npos; }, text);
}

Outcome Child::finish() {
    input_.reset();
    if (!eventually([&] { return !running(); })) throw Error("process {} did not end. Its errors:\n{}", pid_, err());
    return {.status = *status_, .out = out(), .err = err()};
}

Outcome run(const Arguments& arguments, const std::string& folder) { return Child(arguments, folder).finish(); }

std::chrono::seconds patience() { return std::chrono::seconds(in_guest() ? 1400 : 200); }

bool eventually(const std::function<bool()>& condition, std::chrono::seconds limit) {
    const auto deadline = std::chrono::steady_clock::now() + limit;
    std::chrono::milliseconds pause{1};
    while (!condition()) {
        if (std::chrono::steady_clock::now() > deadline) return false;
        std::this_thread::sleep_for(pause);
        pause = std::min(pause * 2, std::chrono::milliseconds{20});
    }
    return true;
}

}  // namespace heaptap::test
