#pragma once

#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <vector>

#include "base/wakeup.h"
#include "daemon/http/connection.h"

namespace heaptap {

struct HttpRoute {
    std::string path;  // a final `*` matches anything
    std::vector<std::string> methods;
    std::function<HttpResponse(const HttpRequest&)> handler;  // may take long, and may throw

    [[nodiscard]] bool matches(std::string_view requested) const;
};

/// Makes the answers of one route, one at a time on a thread of its own, and for a bounded share of the time. Equal
/// requests that wait together share an answer, so a flood costs no more than one eager client.
class RouteQueue {
  public:
    /// Rings `finished` whenever `advance` has an answer to deliver.
    RouteQueue(HttpRoute route, const HttpLimits& limits, const Wakeup& finished);

    [[nodiscard]] const HttpRoute& route() const { return route_; }
    void add(const std::shared_ptr<HttpConnection>& connection);
    /// Delivers an answer, and starts on the next. Returns when to call it again.
    Instant advance(Instant time);

  private:
    using Waiters = std::list<std::shared_ptr<HttpConnection>>;

    /// The time that it takes to earn `work`.
    [[nodiscard]] Duration price(Duration work) const { return from_seconds(seconds(work) / limits_.busy_share); }
    void start(Instant time);
    void deliver(Instant time);

    HttpRoute route_;
    const HttpLimits& limits_;
    const Wakeup& finished_;
    Waiters waiting_;
    Waiters served_;  // by the job under way
    Instant started_;
    Instant paid_until_;
    HttpRequest latest_request_;
    SharedResponse latest_;  // for those who find the queue full; dropped once the route is idle
    Instant latest_until_;
    std::atomic<bool> done_ = false;
    std::future<SharedResponse> job_;  // last, since its destructor waits for the handler
};

}  // namespace heaptap
