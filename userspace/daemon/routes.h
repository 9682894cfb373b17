#pragma once

#include <atomic>
#include <vector>

#include "analysis/metric.h"
#include "daemon/collector.h"
#include "daemon/http/route.h"

namespace heaptap {

/// What /healthz answers when the thread that reads events has been silent for this long.
HttpResponse health_after(Duration silence);

/// What the daemon answers. It must outlive the servers that use its routes.
class Routes {
  public:
    Routes(Tracer& tracer, const MetricLimits& limits) : tracer_(tracer), collector_(tracer, limits) {}

    /// For TCP, which any user can reach: they change nothing, and show no command line.
    std::vector<HttpRoute> read_only();
    /// For the control socket.
    std::vector<HttpRoute> privileged();

    /// /healthz fails unless the thread that reads events keeps calling this.
    void note_alive() { alive_ = now(); }

  private:
    std::vector<HttpRoute> readers(bool command_lines);
    HttpResponse profile(Metric metric);
    HttpResponse snapshot(bool command_lines);
    HttpResponse control(const HttpRequest& request);

    Tracer& tracer_;
    Collector collector_;
    std::atomic<Instant> alive_ = now();
};

}  // namespace heaptap
