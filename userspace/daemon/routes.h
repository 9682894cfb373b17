#pragma once

#include <atomic>
#include <vector>

#include "analysis/metric.h"
#include "daemon/collector.h"
#include "http/message.h"

namespace heaptap {

/// What /healthz answers, given the tracer's fault and for how long the thread that reads events has been silent.
HttpResponse health(const std::optional<std::string>& fault, Duration silence);

/// What the daemon answers. It must outlive the servers that use its routes.
class Routes {
  public:
    Routes(Tracer& tracer, Metrics metrics) : tracer_(tracer), collector_(tracer, std::move(metrics)) {}

    /// For TCP, which any user can reach: they change nothing, and show no command line.
    std::vector<HttpRoute> read_only();
    /// For the control socket.
    std::vector<HttpRoute> privileged();

    /// /healthz fails unless the thread that reads events keeps calling this.
    void note_alive() { alive_ = now(); }

  private:
    std::vector<HttpRoute> readers(bool on_socket);
    HttpResponse profile(Metric metric);
    HttpResponse snapshot(bool command_lines);
    HttpResponse control(const HttpRequest& request);

    Tracer& tracer_;
    Collector collector_;
    std::mutex whole_snapshot_;  // one at a time, since each is a copy of all sites
    std::atomic<Instant> alive_ = now();
};

}  // namespace heaptap
