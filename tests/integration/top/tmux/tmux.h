#pragma once

#include <string>

#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {

/// A shell in an 80x24 window of a tmux server of its own, in an empty folder and a UTF-8 locale.
class Tmux {
  public:
    Tmux();

    [[nodiscard]] const TemporaryFolder& folder() const { return folder_; }
    /// Types `heaptap top ARGUMENTS` after `prefix`, which may set variables, and waits for the view.
    void start_top(const std::string& arguments, const std::string& prefix = "");
    [[nodiscard]] pid_t top_pid() const;
    void enter(const std::string& line);
    /// Keys by their tmux names; any other word is typed.
    void press(const Arguments& keys);
    void resize(int width, int height);
    std::string command(const Arguments& words);

    std::string screen() { return command({"capture-pane", "-p"}); }
    /// Returns the first screen that matches the extended regular expression, whose `.` stays within a line. Throws if
    /// none comes.
    std::string wait_for(const std::string& pattern);
    /// Whether the modes, the cursor and the screen are as the shell had them.
    bool is_restored();
    /// Waits until the shell has the terminal back, and asks it for `$?`.
    int exit_status();

  private:
    std::string variable(const std::string& format);
    std::string state();

    TemporaryFolder folder_;
    Child server_;
    std::string first_state_;
};

}  // namespace heaptap::test
