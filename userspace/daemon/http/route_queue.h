#pragma once

#include <future>
#include <list>

#include "daemon/http/connection.h"
#include "daemon/http/pacer.h"

namespace heaptap {

/// Computes the answers of one route, one at a time, on a separate thread and within a share of a CPU. Identical
/// waiting requests share an answer, so a flood costs no more than one busy client.
class RouteQueue {
  public:
    /// Calls `delivered` after it has handed out an answer.
    RouteQueue(asio::io_context& context, HttpRoute route, const HttpLimits& limits, std::function<void()> delivered)
        : route_(std::move(route)),
          pacer_(limits.busy_share),
          timer_(context.get_executor()),
          delivered_(std::move(delivered)) {}

    [[nodiscard]] const HttpRoute& route() const { return route_; }
    void add(const std::shared_ptr<HttpConnection>& connection);
    [[nodiscard]] std::size_t waiting() const;
    /// Sheds the newest waiter: it gets the cached answer if there is one, or else a refusal.
    void shed_one();

  private:
    using Waiters = std::list<std::shared_ptr<HttpConnection>>;

    void advance();
    void start();
    void deliver(SharedResponse response);

    HttpRoute route_;
    Pacer pacer_;
    IoTimer timer_;  // ends the pacer's delay, or expires `latest_`
    std::function<void()> delivered_;
    Waiters queued_;
    Waiters served_;  // waiting for the running job
    HttpRequest latest_request_;
    SharedResponse latest_;
    std::future<void> job_;  // last, since its destructor waits for the handler
};

}  // namespace heaptap
