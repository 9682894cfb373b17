#include "cli/top/terminal.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <termios.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdlib>
#include <cstring>

#include "base/error.h"
#include "base/fd.h"

#define NCURSES_NOMACROS
#include <curses.h>

namespace heaptap::top {
namespace {

constexpr int kEscapeMilliseconds = 50;  // for the rest of an arrow key's sequence
constexpr wint_t kRedraw = 0x0c;         // Ctrl-L
constexpr short kDefault = -1;

struct Appearance {
    short ink;
    short paper;
    attr_t coloured;
    attr_t colourless;
};

/// By Style. The eight basic colours, so that the user's theme decides how they look.
constexpr auto kLooks = std::to_array<Appearance>({
    {kDefault, kDefault, A_NORMAL, A_NORMAL},                   // Plain
    {kDefault, kDefault, A_DIM, A_DIM},                         // Faint
    {kDefault, kDefault, A_BOLD, A_BOLD},                       // Strong
    {COLOR_CYAN, kDefault, A_BOLD, A_BOLD},                     // Label
    {COLOR_GREEN, kDefault, A_NORMAL, A_NORMAL},                // Good
    {COLOR_YELLOW, kDefault, A_NORMAL, A_NORMAL},               // Warning
    {COLOR_RED, kDefault, A_BOLD, A_BOLD},                      // Alarm
    {COLOR_CYAN, kDefault, A_NORMAL, A_NORMAL},                 // Place
    {COLOR_MAGENTA, kDefault, A_NORMAL, A_NORMAL},              // Rate
    {COLOR_WHITE, COLOR_BLUE, A_BOLD, A_REVERSE | A_BOLD},      // Title
    {COLOR_BLACK, COLOR_GREEN, A_NORMAL, A_UNDERLINE},          // Heading
    {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_UNDERLINE | A_BOLD},  // SortedHeading
    {COLOR_BLACK, COLOR_CYAN, A_NORMAL, A_REVERSE},             // Selected
});
static_assert(kLooks.size() == raw(Style::Selected) + 1);

/// Function keys do what they do in htop.
constexpr auto kNamedKeys = std::to_array<std::pair<wint_t, Key>>({
    {KEY_UP, kUp},
    {KEY_DOWN, kDown},
    {KEY_LEFT, kLeft},
    {KEY_RIGHT, kRight},
    {KEY_PPAGE, kPageUp},
    {KEY_NPAGE, kPageDown},
    {KEY_HOME, kHome},
    {KEY_END, kEnd},
    {KEY_ENTER, kEnter},
    {KEY_BTAB, kTab},
    {KEY_F(1), '?'},
    {KEY_BACKSPACE, kBackspace},
    {KEY_F(3), '/'},
    {KEY_F(4), '/'},
    {KEY_F(6), '>'},
    {KEY_F(10), 'q'},
});

constexpr std::array kFatalSignals{SIGSEGV, SIGBUS,  SIGABRT, SIGFPE,  SIGILL,  SIGTRAP,
                                   SIGSYS,  SIGUSR1, SIGUSR2, SIGALRM, SIGXCPU, SIGXFSZ};

/// What a signal handler needs to restore the terminal, since it cannot call ncurses.
struct Rescue {
    termios modes{};
    std::array<char, 256> sequence{};
    std::array<struct sigaction, kFatalSignals.size()> earlier{};
} rescue;

void disarm_rescue() {
    for (std::size_t at = 0; at < kFatalSignals.size(); at++)
        sigaction(kFatalSignals[at], &rescue.earlier[at], nullptr);
}

void rescue_terminal(int number) {
    [[maybe_unused]] const auto written = write(STDOUT_FILENO, rescue.sequence.data(), strlen(rescue.sequence.data()));
    tcsetattr(STDOUT_FILENO, TCSANOW, &rescue.modes);
    disarm_rescue();
    raise(number);
}

void arm_rescue() {
    std::string sequence;
    for (const char* name : {"sgr0", "cnorm", "rmkx", "rmcup"}) {
        if (const char* part = tigetstr(name)) sequence += part;
    }
    rescue.sequence = {};
    sequence.copy(rescue.sequence.data(), rescue.sequence.size() - 1);
    struct sigaction action {};
    action.sa_handler = rescue_terminal;
    for (std::size_t at = 0; at < kFatalSignals.size(); at++) {
        sigaction(kFatalSignals[at], nullptr, &rescue.earlier[at]);
        if (rescue.earlier[at].sa_handler != SIG_IGN) sigaction(kFatalSignals[at], &action, nullptr);
    }
}

std::string_view environment(const char* name) {
    const char* value = std::getenv(name);
    return value == nullptr ? "" : value;
}

/// Falls back on /dev/tty, since standard input may be the snapshot.
Fd open_keyboard() {
    return Fd(isatty(STDIN_FILENO) != 0 ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                                        : open("/dev/tty", O_RDONLY | O_CLOEXEC));
}

}  // namespace

bool has_terminal() { return isatty(STDOUT_FILENO) != 0 && environment("TERM") != "dumb" && open_keyboard(); }

Terminal::Terminal() : keyboard_(fdopen(open_keyboard().release(), "r")) {
    if (!keyboard_) throw Error("cannot read keys from the terminal: {}; use --batch", errno_text());
    tcgetattr(STDOUT_FILENO, &rescue.modes);
    use_tioctl(true);  // the real size counts, not a stale LINES or COLUMNS
    screen_ = newterm(nullptr, stdout, keyboard_.get());
    if (screen_ == nullptr || tigetstr("cup") == nullptr) {
        if (screen_ != nullptr) endwin();
        throw Error("cannot draw on a terminal of type '{}'; set TERM to one such as xterm, or use --batch",
                    environment("TERM"));
    }
    arm_rescue();
    cbreak();
    noecho();
    keypad(stdscr, true);
    nodelay(stdscr, true);
    typeahead(-1);
    if (environment("ESCDELAY").empty()) set_escdelay(kEscapeMilliseconds);
    colours_ = environment("NO_COLOR").empty() && has_colors() && start_color() == OK && use_default_colors() == OK;
    for (std::size_t style = 0; colours_ && style < kLooks.size(); style++) {
        init_pair(static_cast<short>(style + 1), kLooks.at(style).ink, kLooks.at(style).paper);
    }
}

Terminal::~Terminal() {
    endwin();
    disarm_rescue();
    delscreen(screen_);
}

bool Terminal::hung_up() const {
    pollfd keyboard{.fd = fd()};
    return poll(&keyboard, 1, 0) > 0;
}

// NOLINTBEGIN(readability-convert-member-functions-to-static, readability-make-member-function-const): ncurses keeps
// the state of this object in globals.
Size Terminal::size() const { return {getmaxx(stdscr), getmaxy(stdscr)}; }

std::optional<Key> Terminal::next_key() {
    wint_t code = 0;
    for (int kind = get_wch(&code); kind != ERR; kind = get_wch(&code)) {
        if (kind == KEY_CODE_YES) {
            const auto* named = std::ranges::find(kNamedKeys, code, &std::pair<wint_t, Key>::first);
            if (named != kNamedKeys.end()) return named->second;
        } else if (code == kRedraw) {
            resize();
        } else {
            return code == '\b' ? kBackspace : static_cast<Key>(code);
        }
    }
    return std::nullopt;
}

void Terminal::draw(const Screen& content) {
    erase();
    int row = 0;
    for (const Line& line : content.lines) {
        move(row++, 0);
        for (const Line::Span& span : line.spans()) {
            const Appearance& look = kLooks.at(raw(span.style));
            const auto pair = static_cast<short>(colours_ ? raw(span.style) + 1 : 0);
            attr_set(colours_ ? look.coloured : look.colourless, pair, nullptr);
            addwstr(span.text.c_str());
        }
    }
    curs_set(content.caret ? 1 : 0);
    move(row - 1, content.caret.value_or(0));
    refresh();
}

void Terminal::resize() {
    winsize window{};
    if (ioctl(STDOUT_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_row > 0 && window.ws_col > 0) {
        resize_term(window.ws_row, window.ws_col);
    }
    clearok(curscr, true);
}
// NOLINTEND(readability-convert-member-functions-to-static, readability-make-member-function-const)

void Terminal::suspend() {
    endwin();
    // SIGTSTP, unlike SIGSTOP, is dropped where no shell could continue the job.
    sigset_t stop;
    sigemptyset(&stop);
    sigaddset(&stop, SIGTSTP);
    std::signal(SIGTSTP, SIG_DFL);
    raise(SIGTSTP);
    pthread_sigmask(SIG_UNBLOCK, &stop, nullptr);
    pthread_sigmask(SIG_BLOCK, &stop, nullptr);
    refresh();
    resize();
}

}  // namespace heaptap::top
