#include "daemon/http/route_queue.h"

#include <boost/asio/post.hpp>
#include <ctime>

#include "base/text.h"

namespace heaptap {
namespace {

constexpr Duration kMaxAnswerAge = std::chrono::seconds(1);
constexpr std::size_t kMaxHeldBytes = 2 << 20;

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

Duration cpu_time_of_this_thread() {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

}  // namespace

void RouteQueue::add(const std::shared_ptr<HttpConnection>& connection) {
    queued_.push_back(connection);
    advance();
}

std::size_t RouteQueue::waiting() const {
    return std::ranges::count_if(queued_, is_waiting) + std::ranges::count_if(served_, is_waiting);
}

void RouteQueue::shed_one() {
    for (Waiters* waiters : {&queued_, &served_}) {
        std::erase_if(*waiters, std::not_fn(is_waiting));
        if (waiters->empty()) continue;
        HttpConnection& last = *waiters->back();
        if (latest_ && last.request() == latest_request_) return last.answer(latest_);
        return last.refuse(HttpStatus::Unavailable, "too many requests wait for this route; try again");
    }
}

void RouteQueue::advance() {
    std::erase_if(queued_, std::not_fn(is_waiting));
    if (job_.valid()) return;
    if (!queued_.empty() && now() >= pacer_.rested()) return start();
    if (queued_.empty() && !latest_) return;

    timer_.expires_at(queued_.empty() ? now() + kMaxAnswerAge : pacer_.rested());
    timer_.async_wait([this](const IoError& cancelled) {
        if (cancelled) return;
        if (queued_.empty() && !job_.valid()) latest_.reset();
        advance();
    });
}

void RouteQueue::start() {
    const HttpRequest request = queued_.front()->request();
    std::erase_if(queued_, [&](const std::shared_ptr<HttpConnection>& connection) {
        if (connection->request() == request) served_.push_back(connection);
        return connection->request() == request;
    });
    try {
        job_ = std::async(std::launch::async, [this, request, started = now(), executor = timer_.get_executor()] {
            SharedResponse response = std::make_shared<HttpResponse>(respond(route_, request));
            asio::post(executor, [this, request, started, response, work = cpu_time_of_this_thread()] {
                job_.get();
                pacer_.charge(started, now(), work);
                latest_request_ = request;
                deliver(response);
            });
        });
    } catch (const std::system_error&) {
        served_.splice(served_.end(), queued_);
        for (const auto& connection : std::exchange(served_, {})) {
            connection->refuse(HttpStatus::Unavailable, "the daemon cannot start a thread; raise its limit on tasks");
        }
    }
}

void RouteQueue::deliver(SharedResponse response) {
    for (const auto& connection : std::exchange(served_, {})) {
        if (is_waiting(connection)) connection->answer(response);
    }
    latest_ = latest_request_.method == "GET" && response->body.size() <= kMaxHeldBytes ? std::move(response) : nullptr;
    delivered_();
    advance();
}

}  // namespace heaptap
