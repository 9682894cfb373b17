#include "daemon/http/server.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <set>

namespace heaptap {
namespace {

using Stage = HttpConnection::Stage;

/// Few enough that a newcomer gets many turns to speak before later ones push it out.
constexpr int kAcceptsPerRound = 8;
constexpr Duration kPauseWithoutDescriptors = std::chrono::milliseconds(100);

}  // namespace

HttpServer::HttpServer(const Listener& listener, std::vector<HttpRoute> routes, const HttpLimits& limits)
    : listener_(listener), limits_(limits) {
    for (HttpRoute& route : routes) queues_.emplace_back(std::move(route), limits_, wakeup_);
    thread_ = std::thread([this] { serve(); });
}

HttpServer::~HttpServer() {
    stopping_ = true;
    wakeup_.ring();
    thread_.join();
}

void HttpServer::serve() {
    while (!stopping_) {
        const Instant time = now();
        Instant until = accept_from_ > time ? accept_from_ : time + kForever;
        for (const auto& connection : connections_) connection->enforce_deadline(time);
        for (RouteQueue& queue : queues_) until = std::min(until, queue.advance(time));
        limit_unsent_bytes();
        std::erase_if(connections_, [](const auto& connection) { return connection->stage() == Stage::Closed; });
        for (const auto& connection : connections_) until = std::min(until, connection->deadline());
        wait_and_advance(until);
    }
}

void HttpServer::wait_and_advance(Instant until) {
    std::vector<pollfd> waits;
    for (const auto& connection : connections_) waits.push_back(connection->interest());
    waits.push_back({.fd = wakeup_.fd(), .events = POLLIN});
    waits.push_back({.fd = now() >= accept_from_ ? listener_.fd() : -1, .events = POLLIN});
    const auto timeout = std::chrono::ceil<std::chrono::milliseconds>(std::max(until - now(), Duration::zero()));
    poll(waits.data(), waits.size(), static_cast<int>(timeout.count()));
    wakeup_.clear();

    for (std::size_t index = 0; index < connections_.size(); index++) {
        if (waits[index].revents != 0 && connections_[index]->advance()) dispatch(connections_[index]);
    }
    if (waits.back().revents != 0) accept_some();
}

void HttpServer::accept_some() {
    for (int count = 0; count < kAcceptsPerRound; count++) {
        Fd socket(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (!socket) {
            if (errno != EAGAIN && errno != ECONNABORTED) accept_from_ = now() + kPauseWithoutDescriptors;
            return;
        }
        std::erase_if(connections_, [](const auto& connection) { return connection->stage() == Stage::Closed; });
        if (connections_.size() >= limits_.connections && !drop_stalest(false)) continue;
        const auto& connection =
            connections_.emplace_back(std::make_shared<HttpConnection>(std::move(socket), limits_));
        if (!listener_.admits(connection->socket()))
            connection->refuse(HttpStatus::Forbidden, "only root may use this socket");
    }
}

void HttpServer::dispatch(const std::shared_ptr<HttpConnection>& connection) {
    const HttpRequest& request = connection->request();
    const auto queue =
        std::ranges::find_if(queues_, [&](const RouteQueue& each) { return each.route().matches(request.path); });
    if (queue == queues_.end()) {
        std::string paths;
        for (const RouteQueue& each : queues_) paths += " " + each.route().path;
        connection->refuse(HttpStatus::NotFound, "no such route; there are" + paths);
    } else if (const auto& methods = queue->route().methods; std::ranges::count(methods, request.method) == 0) {
        const std::string allow = fmt::format("{}", fmt::join(methods, ", "));
        connection->answer(std::make_shared<HttpResponse>(HttpResponse{
            .status = HttpStatus::MethodNotAllowed, .body = "this route takes " + allow + "\n", .allow = allow}));
    } else {
        queue->add(connection);
    }
}

void HttpServer::limit_unsent_bytes() {
    while (true) {
        std::set<const HttpResponse*> held;
        std::size_t total = 0;
        std::size_t largest = 0;
        for (const auto& connection : connections_) {
            const HttpResponse* response = connection->response();
            if (response == nullptr || !held.insert(response).second) continue;
            total += response->body.size();
            largest = std::max(largest, response->body.size());
        }
        if (total - largest <= limits_.unsent_bytes || !drop_stalest(true)) return;
    }
}

/// Those who wait for a handler have done their part, and are never dropped.
bool HttpServer::drop_stalest(bool only_writers) {
    HttpConnection* stalest = nullptr;
    for (const auto& connection : connections_) {
        const Stage stage = connection->stage();
        if (only_writers ? stage != Stage::Writing : stage == Stage::Waiting) continue;
        if (stalest == nullptr || connection->last_progress() < stalest->last_progress()) stalest = connection.get();
    }
    if (stalest != nullptr) stalest->close();
    return stalest != nullptr;
}

}  // namespace heaptap
