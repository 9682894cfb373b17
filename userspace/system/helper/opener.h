// An opener is a helper that has heaptap's rights, and uses them only to open files for a sandboxed child.
#pragma once

#include <optional>

#include "system/helper/stall_guard.h"

namespace heaptap {

/// heaptap's side of one opener.
class Opener {
  public:
    /// Throws Error with the bare cause.
    explicit Opener(std::string_view name);
    Opener(const Opener&) = delete;
    Opener& operator=(const Opener&) = delete;
    ~Opener();

    [[nodiscard]] int socket() const { return process_.socket(); }
    [[nodiscard]] OpenerStatus status() const;
    /// Of the opener and its child. It stands still only while both wait.
    [[nodiscard]] Duration cpu_time() const;
    /// Whether a signal or a debugger has stopped either.
    [[nodiscard]] bool is_stopped() const;
    [[nodiscard]] bool has_ended() const { return process_.await_end({}); }

    /// Kills its child. The opener reaps that and ends, once whatever it waits for has answered.
    void hang_up();

  private:
    Fd status_file_;
    HelperProcess process_;
};

/// Tells when an opener and its child have stopped making progress.
class Watchdog {
  public:
    static constexpr Duration kInterval = std::chrono::milliseconds(200);
    enum class Stall : std::uint8_t { Stopped, OnFileSystem, Idle };

    Watchdog(const Opener& opener, Duration max_idle) : opener_(opener), max_idle_(max_idle) {}

    /// Call it after each kInterval without an answer.
    std::optional<Stall> check();

  private:
    const Opener& opener_;
    Duration max_idle_;
    Duration cpu_time_{};
    Duration idle_{};  // counted and not timed, so that a pause of the whole machine is no stall
};

}  // namespace heaptap
