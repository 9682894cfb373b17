#pragma once

#include <memory>
#include <vector>

#include "daemon/http/limits.h"
#include "daemon/http/listener.h"
#include "daemon/http/message.h"

namespace heaptap {

/// Serves a listener from one thread that never waits for a client or a handler. A connection carries one request.
class HttpServer {
  public:
    /// `listener` must outlive the server. Over TCP, `host_names` are trusted in the Host header.
    HttpServer(const Listener& listener, std::vector<HttpRoute> routes, const HttpLimits& limits = {},
               const std::vector<std::string>& host_names = {});
    /// Waits for the handlers that are running, and drops the connections.
    ~HttpServer();

  private:
    class Loop;
    std::unique_ptr<Loop> loop_;
};

}  // namespace heaptap
