#pragma once

#include <string>

#include "snapshot/snapshot.h"
#include "support/child.h"
#include "support/paths.h"

namespace heaptap::test {

/// What heaptap printed and saved. The functions that make one throw if nothing was saved, and fail the current test if
/// a process's totals are not the sums over its sites.
struct Traced : Outcome {
    Snapshot snapshot;
};

/// `heaptap run OPTIONS -- COMMAND`. The report is in `err`.
Traced trace(const Arguments& options, const Arguments& command, const std::string& folder = {});
/// `heaptap maxrss -- COMMAND`. The report is in `err`.
Traced trace_max_rss(const Arguments& command);

/// `heaptap attach`, from the moment that it is ready.
class Attached {
  public:
    /// `options` must include a selector.
    explicit Attached(const Arguments& options);
    Attached(const Child& target, const Arguments& options);

    Child& tracer() { return tracer_; }
    /// Presses Ctrl-C. The report is in `out`.
    Traced stop();
    /// Waits until heaptap ends by itself.
    Traced finish();

  private:
    TemporaryFolder folder_;
    Child tracer_;
};

/// The words of `first`, then those of `second`.
Arguments joined(Arguments first, const Arguments& second);

}  // namespace heaptap::test
