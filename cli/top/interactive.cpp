#include "cli/top/interactive.h"

#include "cli/top/feed.h"
#include "cli/top/layout.h"
#include "cli/top/terminal.h"

namespace heaptap::top {
namespace {

/// Returns false if a signal asks to quit, or the terminal has hung up.
bool obey_signals(const Signals& signals, Terminal& terminal) {
    while (const auto signal = signals.take()) {
        if (signal->ssi_signo == SIGTSTP) {
            terminal.suspend();
        } else if (signal->ssi_signo == SIGWINCH || signal->ssi_signo == SIGCONT) {
            terminal.resize();
        } else {
            return false;
        }
    }
    return !terminal.hung_up();
}

void converse(Feed& feed, const Settings& settings, const Signals& signals) {
    const Instant start = now();
    Terminal terminal;
    Model model;
    View view;
    do {
        feed.update(model, view);
        feed.follow(focused_process(model, view), view.paused);
        const Screen screen = layout(model, view, terminal.size());
        view.remember(screen.viewport);
        terminal.draw(screen);

        const Duration left = settings.duration ? start + *settings.duration - now() : kForever;
        if (left <= Duration::zero() || (settings.count && feed.refreshes() >= *settings.count)) return;
        wait_readable({terminal.fd(), feed.fd(), signals.fd()}, std::min(left, feed.patience()));
        // Keys act on the model that is on the screen, not on a newer one in which rows may have moved.
        while (const auto key = terminal.next_key()) {
            const auto action = press(*key, model, view);
            if (action && action->verb == Action::Verb::Quit) return;
            if (action) feed.perform(*action);
        }
    } while (obey_signals(signals, terminal));
}

}  // namespace

Signals interactive_signals() { return {SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGTSTP, SIGCONT, SIGWINCH}; }

void run_interactive(Source& source, const Settings& settings, const Signals& signals) {
    Feed feed(source, settings);
    converse(feed, settings, signals);
    source.stop();  // before Feed's destructor waits for its thread, which may be reading names
}

}  // namespace heaptap::top
