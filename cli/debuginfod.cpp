#include "cli/debuginfod.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>

#include <CLI/CLI.hpp>
#include <csignal>
#include <filesystem>

#include "base/error.h"
#include "base/fd.h"
#include "base/text.h"
#include "base/units.h"
#include "base/wakeup.h"
#include "cli/command.h"

namespace heaptap::cli {
namespace {

constexpr const char* kDefaultFetchTime = "2m";

/// One run of debuginfod-find. libdebuginfod would need curl, TLS and LDAP, which a static program cannot load.
class Finder {
  public:
    explicit Finder(std::vector<std::string> words) {
        std::array<int, 2> ends{};
        if (pipe2(ends.data(), O_CLOEXEC) != 0) throw Error("cannot make a pipe: {}", errno_text());
        output_.reset(ends[0]);
        const Fd far_end(ends[1]);
        std::vector<char*> arguments{const_cast<char*>("debuginfod-find")};
        for (std::string& word : words) arguments.push_back(word.data());
        arguments.push_back(nullptr);
        posix_spawn_file_actions_t actions;
        posix_spawn_file_actions_init(&actions);
        for (const int stream : {STDOUT_FILENO, STDERR_FILENO})
            posix_spawn_file_actions_adddup2(&actions, far_end.get(), stream);
        const int error = posix_spawnp(&pid_, arguments[0], &actions, nullptr, arguments.data(), environ);
        posix_spawn_file_actions_destroy(&actions);
        if (error != 0) {
            throw Error(
                "--debuginfod needs the program debuginfod-find ({}); install debuginfod on Debian, or "
                "elfutils-debuginfod-client on Fedora",
                errno_text(error));
        }
    }
    Finder(const Finder&) = delete;
    Finder& operator=(const Finder&) = delete;
    ~Finder() {
        kill(pid_, SIGKILL);
        TEMP_FAILURE_RETRY(waitpid(pid_, nullptr, 0));
    }

    /// The last line of output once the client has exited: a path, or an error message.
    std::optional<std::string> answer(Duration patience) {
        if (!wait_readable({output_.get()}, patience)) return std::nullopt;
        std::array<char, PATH_MAX> piece{};
        const ssize_t length = read(output_.get(), piece.data(), piece.size());
        if (length <= 0) return line_.substr(0, line_.find('\n'));
        for (const char letter : std::span(piece).first(length)) {
            if (line_.ends_with('\n')) line_.clear();
            if (line_.size() < PATH_MAX) line_ += letter;
        }
        return std::nullopt;
    }

  private:
    pid_t pid_ = 0;
    Fd output_;
    std::string line_;
};

Duration fetch_time_limit() {
    const char* setting = secure_getenv("DEBUGINFOD_MAXTIME");
    return parse_duration(setting != nullptr && *setting != '\0' ? setting : kDefaultFetchTime);
}

/// Tracing commands block these signals, so they show as pending.
bool is_interrupted() {
    sigset_t pending;
    sigpending(&pending);
    return sigismember(&pending, SIGINT) == 1 || sigismember(&pending, SIGTERM) == 1;
}

}  // namespace

void add_debuginfod_flag(CLI::App& command, bool& wanted) {
    command.add_flag_callback(
        "--debuginfod",
        [&wanted] {
            const char* servers = secure_getenv("DEBUGINFOD_URLS");
            if (servers == nullptr || *servers == '\0')
                throw CLI::ValidationError("--debuginfod needs a server; set DEBUGINFOD_URLS to your distribution's");
            const Debuginfod checked;
            const Finder installed({"--version"});
            wanted = true;
        },
        "Fetch missing debug files from the servers in DEBUGINFOD_URLS");
}

Debuginfod::Debuginfod()
    : limit_(fetch_time_limit()), deadline_(limit_ > Duration::zero() ? now() + limit_ : Instant::max()) {}

std::optional<std::string> Debuginfod::fetch(const std::string& build_id, const std::string& module) {
    constexpr Duration kStep = std::chrono::milliseconds(200);
    // debuginfod-find would take anything but a hex id for a file name.
    const bool is_id = !build_id.empty() && build_id.find_first_not_of("0123456789abcdef") == std::string::npos;
    if (!is_id || now() >= deadline_ || is_interrupted()) return std::nullopt;
    Finder finder({"debuginfo", build_id});
    std::optional<std::string> answer;
    while (!(answer = finder.answer(kStep)) && now() < deadline_) {
        if (is_interrupted()) return std::nullopt;
        const double spent = limit_ > Duration::zero() ? 1 - seconds(deadline_ - now()) / seconds(limit_) : 0;
        progress_.show_stage("fetching the debug file of " + module, spent);
    }
    if (answer && answer->ends_with("/debuginfo")) return std::filesystem::path(*answer).parent_path();
    if (!answer || now() >= deadline_) {
        mention(fmt::format("debuginfod was given up after {}, at {}; DEBUGINFOD_MAXTIME sets that time in seconds",
                            format_duration(limit_), module));
    } else if (!answer->ends_with(errno_text(ENOENT))) {
        mention(fmt::format("debuginfod could not fetch the debug file of {}: {}", module, printable(*answer)));
    }
    return std::nullopt;
}

}  // namespace heaptap::cli
