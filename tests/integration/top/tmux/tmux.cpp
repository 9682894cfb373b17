#include "integration/top/tmux/tmux.h"

#include <regex.h>

#include "base/error.h"

namespace heaptap::test {

Tmux::Tmux() : server_({"env", "LC_ALL=C.UTF-8", "tmux", "-D", "-f", "/dev/null", "-S", folder_ / ".socket"}) {
    if (!eventually([&] { return run({"tmux", "-N", "-S", folder_ / ".socket", "show", "-s"}).status == 0; })) {
        throw Error("tmux did not start: {}", server_.err());
    }
    // Unlike bash, dash repairs nothing that a program leaves behind.
    command({"new-session", "-d", "-x", "80", "-y", "24", "-c", folder_.path(), "env", "-u", "NO_COLOR", "PS1=ready ",
             "dash", "-i"});
    wait_for("^ready");
    first_state_ = state();
}

std::string Tmux::command(const Arguments& words) {
    Arguments all{"tmux", "-N", "-u", "-S", folder_ / ".socket"};
    all.insert(all.end(), words.begin(), words.end());
    const Outcome outcome = run(all);
    if (outcome.status != 0) throw Error("tmux {} failed: {}", words.front(), outcome.err);
    return outcome.out;
}

void Tmux::start_top(const std::string& arguments, const std::string& prefix) {
    enter(fmt::format("{} sh -c 'echo $$ >.pid; exec \"$@\"' - '{}' top {}", prefix, heaptap_path(), arguments));
    wait_for("Quit");
}

pid_t Tmux::top_pid() const { return std::stoi(read_text(folder_ / ".pid")); }

void Tmux::enter(const std::string& line) { press({line, "Enter"}); }

void Tmux::press(const Arguments& keys) {
    for (const std::string& key : keys) command({"send-keys", "--", key});
}

void Tmux::resize(int width, int height) {
    command({"resize-window", "-x", std::to_string(width), "-y", std::to_string(height)});
}

std::string Tmux::wait_for(const std::string& pattern) {
    regex_t compiled{};
    if (regcomp(&compiled, pattern.c_str(), REG_EXTENDED | REG_NEWLINE) != 0) throw Error("bad pattern {}", pattern);
    std::string text;
    const bool found = eventually([&] {
        text = screen();
        return regexec(&compiled, text.c_str(), 0, nullptr, 0) == 0;
    });
    regfree(&compiled);
    if (!found) throw Error("the screen never showed /{}/:\n{}", pattern, text);
    return text;
}

std::string Tmux::variable(const std::string& format) {
    const std::string text = command({"display-message", "-p", format});
    return text.substr(0, text.find('\n'));
}

std::string Tmux::state() {
    return variable("#{alternate_on} #{cursor_flag} #{keypad_cursor_flag} ") +
           run({"stty", "-g", "-F", variable("#{pane_tty}")}).out;
}

bool Tmux::is_restored() {
    return eventually([&] { return state() == first_state_; });
}

int Tmux::exit_status() {
    eventually([&] { return variable("#{pane_current_command}") == "dash"; });
    enter("status=$?; clear; echo status is $status.");
    const std::string text = wait_for("^status is [0-9]+\\.");
    enter("clear");
    wait_for("\\`ready *\n*\\'");
    return std::stoi(text.substr(text.find("status is ") + std::string_view("status is ").size()));
}

}  // namespace heaptap::test
