#pragma once

#include <cstdio>
#include <memory>
#include <optional>

#include "cli/top/layout.h"

struct screen;  // NOLINT(readability-identifier-naming): ncurses, whose header defines macros like `move` and `erase`

namespace heaptap::top {

/// Whether there is a terminal to draw on and to read keys from.
bool has_terminal();

/// The screen and the keyboard. The terminal gets its settings back when this goes, and when the process crashes. The
/// owner must block SIGWINCH, SIGTSTP and the signals that ask to end, and act on them.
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
    /// Takes on the terminal's present size, and has the next `draw` start from a clean screen.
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
