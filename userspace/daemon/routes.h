#pragma once

#include <mutex>
#include <vector>

#include "callers/metric.h"
#include "daemon/collector.h"
#include "daemon/http/message.h"

namespace heaptap {

/// What the daemon answers. It must outlive the servers that use its routes.
class Routes {
  public:
    Routes(Investigation& investigation, Metrics metrics)
        : investigation_(investigation), collector_(investigation, std::move(metrics)) {}

    /// For TCP, which any user can reach: they change nothing, and show no command line.
    std::vector<HttpRoute> read_only();
    /// For the control socket.
    std::vector<HttpRoute> privileged();

  private:
    std::vector<HttpRoute> readers(bool on_socket);
    HttpResponse profile(Metric metric);
    HttpResponse snapshot(bool command_lines, bool only_findings);
    std::string control_trace(const HttpRequest& request, Pid pid);
    std::string request_explanation(const HttpRequest& request, Pid pid);

    Investigation& investigation_;
    Collector collector_;
    std::mutex whole_snapshot_;  // one at a time, since each is a copy of all sites
};

}  // namespace heaptap
