// An opener is a helper that has heaptap's privileges, and uses them only to open files for a sandboxed child.
#pragma once

#include <optional>

#include "system/helper/stall_guard.h"

namespace heaptap {

/// heaptap's side of one opener.
class Opener {
  public:
    /// Throws Error whose message is only the cause.
    explicit Opener(std::string_view name);
    Opener(const Opener&) = delete;
    Opener& operator=(const Opener&) = delete;
    ~Opener();

    [[nodiscard]] int socket() const { return process_.socket(); }
    [[nodiscard]] OpenerStatus status() const;
    /// Of the opener and its child together. It stops advancing only while both are blocked.
    [[nodiscard]] Duration cpu_time() const;
    /// Whether a signal or a debugger has stopped the opener or its child.
    [[nodiscard]] bool is_stopped() const;
    [[nodiscard]] bool has_ended() const { return process_.await_end({}); }

    /// Kills the opener's child. The opener reaps it and exits, once any blocked call has returned.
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
    Duration idle_{};  // counted in checks, not by the clock, so that a pause of the whole machine is no stall
};

}  // namespace heaptap
