#include "daemon/http/route.h"

#include "base/text.h"

namespace heaptap {
namespace {

constexpr Duration kBurst = std::chrono::seconds(1);
/// One slow answer, such as the first to need some debug data, must not make the next scrapes time out.
constexpr Duration kLongestRest = std::chrono::seconds(2);
constexpr Duration kFreshTime = std::chrono::seconds(1);

bool is_waiting(const std::shared_ptr<HttpConnection>& connection) {
    return connection->stage() == HttpConnection::Stage::Waiting;
}

HttpResponse respond(const HttpRoute& route, const HttpRequest& request) {
    try {
        return route.handler(request);
    } catch (const std::exception& error) {
        return {.status = HttpStatus::InternalError, .body = printable(error.what()) + "\n"};
    }
}

}  // namespace

bool HttpRoute::matches(std::string_view requested) const {
    return path.ends_with('*') ? requested.starts_with(path.substr(0, path.size() - 1)) : requested == path;
}

RouteQueue::RouteQueue(HttpRoute route, const HttpLimits& limits, const Wakeup& finished)
    : route_(std::move(route)), limits_(limits), finished_(finished) {}

void RouteQueue::add(const std::shared_ptr<HttpConnection>& connection) {
    if (waiting_.size() + served_.size() < limits_.waiting_per_route) {
        waiting_.push_back(connection);
    } else if (latest_ && connection->request() == latest_request_) {
        connection->answer(latest_);
    } else {
        connection->refuse(HttpStatus::Unavailable, "too many requests wait for this route; try again");
    }
}

Instant RouteQueue::advance(Instant time) {
    if (done_.exchange(false)) deliver(time);
    std::erase_if(waiting_, std::not_fn(is_waiting));
    if (job_.valid()) return time + kForever;

    if (waiting_.empty()) {
        if (time >= latest_until_) latest_.reset();
        return latest_ ? latest_until_ : time + kForever;
    }
    const Instant rested = paid_until_ - price(kBurst);
    if (time < rested) return rested;
    start(time);
    return time + kForever;
}

void RouteQueue::start(Instant time) {
    const HttpRequest request = waiting_.front()->request();
    std::erase_if(waiting_, [&](const std::shared_ptr<HttpConnection>& connection) {
        if (connection->request() == request) served_.push_back(connection);
        return connection->request() == request;
    });
    started_ = time;
    try {
        job_ = std::async(std::launch::async, [this, request] {
            SharedResponse response = std::make_shared<HttpResponse>(respond(route_, request));
            done_ = true;
            finished_.ring();
            return response;
        });
    } catch (const std::system_error&) {
        for (const auto& connection : std::exchange(served_, {})) {
            connection->refuse(HttpStatus::Unavailable, "the daemon cannot start a thread; raise its limit on tasks");
        }
    }
}

void RouteQueue::deliver(Instant time) {
    const SharedResponse response = job_.get();
    paid_until_ =
        std::min(std::max(paid_until_, started_) + price(time - started_), time + price(kBurst) + kLongestRest);
    latest_request_ = served_.front()->request();
    latest_ = latest_request_.method == "GET" ? response : nullptr;
    latest_until_ = time + kFreshTime;
    for (const auto& connection : std::exchange(served_, {})) {
        if (is_waiting(connection)) connection->answer(response);
    }
}

}  // namespace heaptap
