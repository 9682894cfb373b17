#pragma once

#include <future>
#include <list>

#include "daemon/http/connection.h"
#include "daemon/http/pacer.h"

namespace heaptap {

/// Makes the answers of one route, one at a time on a thread of its own, and with a bounded share of a CPU. Equal
/// requests that wait together share an answer, so a flood costs no more than one eager client.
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
    /// Gives the last to come the latest answer if that is still held, or else a refusal.
    void shed_one();

  private:
    using Waiters = std::list<std::shared_ptr<HttpConnection>>;

    void advance();
    void start();
    void deliver(SharedResponse response);

    HttpRoute route_;
    Pacer pacer_;
    IoTimer timer_;  // ends a rest, or the time for which `latest_` is held
    std::function<void()> delivered_;
    Waiters queued_;
    Waiters served_;  // by the job under way
    HttpRequest latest_request_;
    SharedResponse latest_;
    std::future<void> job_;  // last, since its destructor waits for the handler
};

}  // namespace heaptap
