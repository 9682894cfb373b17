#pragma once

#include <memory>
#include <string>

#include "cli/top/model.h"
#include "trace/tracer/tracer.h"

namespace heaptap::top {

/// Where the figures come from. Its members may take long, and throw Error.
class Source {
  public:
    Source() = default;
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    virtual ~Source() = default;

    [[nodiscard]] virtual std::string origin() const = 0;
    /// Whether the figures change, and traces can be started.
    [[nodiscard]] virtual bool live() const { return true; }
    /// Whether there will never be anything new to show.
    [[nodiscard]] virtual bool finished() const { return !live(); }
    /// May hold more than was asked for.
    virtual SharedSnapshot snapshot(const SnapshotRequest& request) = 0;
    virtual void set_tracing(Pid pid, bool on) = 0;
    virtual void explain(Pid pid) = 0;
    /// Removes the probes that this source placed. May be called while another thread takes a snapshot.
    virtual void stop() {}
};

std::unique_ptr<Source> open_file(const std::string& path);
/// Starts threads, so block signals first.
std::unique_ptr<Source> open_tracer(const Selector& selector, const TraceOptions& options,
                                    const std::vector<std::string>& skip_frames);
std::unique_ptr<Source> open_daemon(const std::string& address);

}  // namespace heaptap::top
