#pragma once

#include <string>
#include <string_view>

#include "base/clock.h"

namespace heaptap::cli {

/// A line on standard error that shows how far the reading of debug data has come. It appears only on a terminal,
/// and is wiped at the end of the scope.
class Progress {
  public:
    Progress();
    Progress(const Progress&) = delete;
    Progress& operator=(const Progress&) = delete;
    ~Progress();

    void show(std::string_view module, std::size_t done, std::size_t total);

  private:
    bool on_terminal_;
    bool shown_ = false;
    Instant next_;
    std::string module_;
};

}  // namespace heaptap::cli
