#pragma once

#include <cstdio>
#include <memory>
#include <optional>

#include "cli/top/layout.h"

struct screen;  // NOLINT(readability-identifier-naming): ncurses, whose header defines macros like `move` and `erase`

namespace heaptap::top {

/// Whether there is a terminal to draw on and to read keys from.
bool has_terminal();

/// The screen and the keyboard. Restores the terminal's settings on destruction, and on a crash. The owner must block
/// and handle SIGWINCH, SIGTSTP and the termination signals.
class Terminal {
  public:
    /// Throws Error if the terminal cannot show the view.
    Terminal();
    Terminal(const Terminal&) = delete;
    Terminal& operator=(const Terminal&) = delete;
    ~Terminal();

    [[nodiscard]] int fd() const { return fileno(keyboard_.get()); }
    [[nodiscard]] bool hung_up() const;
    [[nodiscard]] Size size() const;
    /// Does not wait.
    std::optional<Key> next_key();
    void draw(const Screen& content);
    /// Reads the terminal's size again, and makes the next `draw` repaint everything.
    void resize();
    /// Hands the terminal back and stops the process, until it is continued.
    void suspend();

  private:
    struct Close {
        void operator()(std::FILE* file) const { std::fclose(file); }
    };
    std::unique_ptr<std::FILE, Close> keyboard_;
    screen* screen_ = nullptr;
    bool colours_ = false;
};

}  // namespace heaptap::top
