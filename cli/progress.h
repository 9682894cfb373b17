#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"

namespace heaptap::cli {

/// A line on standard error that shows how far slow work has come. It appears only on a terminal,
/// and is wiped at the end of the scope.
class Progress {
  public:
    Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    [[nodiscard]] bool is_visible() const { return on_terminal_; }
    void show(std::string_view module, std::size_t done, std::size_t total);
    /// `stage` must be printable.
    void show_stage(std::string_view stage, double share_done);

  private:
    bool on_terminal_;
    bool shown_ = false;
    Instant next_;
    std::string stage_;
};

}  // namespace heaptap::cli
