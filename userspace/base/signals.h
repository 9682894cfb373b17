#pragma once

#include <sys/signalfd.h>

#include <csignal>
#include <initializer_list>
#include <optional>

#include "base/fd.h"

namespace heaptap {

/// Turns signals into a readable descriptor. Make it before any thread, since threads inherit the mask. The signals
/// stay blocked afterwards, so that a second Ctrl-C cannot cut a report or a file short.
class Signals {
  public:
    Signals(std::initializer_list<int> numbers) {
        sigset_t set;
        sigemptyset(&set);
        for (const int number : numbers) sigaddset(&set, number);
        pthread_sigmask(SIG_BLOCK, &set, nullptr);
        queue_.reset(signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK));
    }

    [[nodiscard]] int fd() const { return queue_.get(); }
    /// The next signal, if one has come.
    [[nodiscard]] std::optional<signalfd_siginfo> take() const {
        signalfd_siginfo signal{};
        return read(queue_.get(), &signal, sizeof signal) == sizeof signal ? std::optional(signal) : std::nullopt;
    }

  private:
    Fd queue_;
};

}  // namespace heaptap
