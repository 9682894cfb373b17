#pragma once

#include <list>
#include <thread>
#include <vector>

#include "daemon/http/listener.h"
#include "daemon/http/route.h"

namespace heaptap {

/// Serves a listener from one thread that never waits for a client or a handler.
///
/// cpp-httplib's server would not do: it gives each connection a thread until the client lets go, and bounds neither
/// the number of headers, the time of a whole request nor its queue.
class HttpServer {
  public:
    /// `listener` must outlive the server.
    HttpServer(const Listener& listener, std::vector<HttpRoute> routes, const HttpLimits& limits = {});
    /// Drops the connections, and waits for the handlers that are running.
    ~HttpServer();

  private:
    void serve();
    void wait_and_advance(Instant until);
    void accept_some();
    void dispatch(const std::shared_ptr<HttpConnection>& connection);
    void limit_unsent_bytes();
    bool drop_stalest(bool only_writers);

    const Listener& listener_;
    HttpLimits limits_;
    Wakeup wakeup_;
    std::atomic<bool> stopping_ = false;
    Instant accept_from_;
    std::vector<std::shared_ptr<HttpConnection>> connections_;
    std::list<RouteQueue> queues_;
    std::thread thread_;
};

}  // namespace heaptap
