#include "daemon/http/server.h"

#include <fmt/format.h>
#include <sys/socket.h>

#include <algorithm>
#include <set>
#include <thread>

#include "base/text.h"
#include "daemon/http/route_queue.h"

namespace heaptap {
namespace {

using Stage = HttpConnection::Stage;

/// Small, so that a new client gets many chances to send its request before later ones evict it.
constexpr int kMaxAcceptsPerRound = 8;
constexpr Duration kPauseWithoutDescriptors = std::chrono::milliseconds(100);

/// Asio requires a protocol, but ignores it for a socket that is already open.
asio::generic::stream_protocol any_protocol() { return {AF_UNSPEC, 0}; }

}  // namespace

class HttpServer::Loop {
  public:
    Loop(const Listener& listener, std::vector<HttpRoute> routes, const HttpLimits& limits,
         const std::vector<std::string>& host_names)
        : listener_(listener), limits_(limits), host_check_(host_names) {
        for (HttpRoute& route : routes)
            queues_.emplace_back(context_, std::move(route), limits_, [this] { limit_unsent_bytes(); });
        doorbell_.assign(any_protocol(), fcntl(listener.fd(), F_DUPFD_CLOEXEC, 0));
        await_clients();
        thread_ = std::jthread([this] { context_.run(); });
    }
    ~Loop() { context_.stop(); }

  private:
    void await_clients();
    void accept_some();
    void admit(Fd descriptor);
    void dispatch(const std::shared_ptr<HttpConnection>& connection, const HttpSender& sender);
    void limit_waiting();
    void limit_unsent_bytes();
    bool drop_stalest(bool only_writers);

    const Listener& listener_;
    HttpLimits limits_;
    HostCheck host_check_;
    asio::io_context context_;
    StreamSocket doorbell_{context_.get_executor()};  // the listener; Asio's own accept would not set close-on-exec
    IoTimer pause_{context_.get_executor()};
    std::vector<std::shared_ptr<HttpConnection>> connections_;
    std::list<RouteQueue> queues_;
    std::jthread thread_;
};

void HttpServer::Loop::await_clients() {
    doorbell_.async_wait(StreamSocket::wait_read, [this](const IoError&) { accept_some(); });
}

void HttpServer::Loop::accept_some() {
    for (int count = 0; count < kMaxAcceptsPerRound; count++) {
        Fd descriptor(accept4(listener_.fd(), nullptr, nullptr, SOCK_NONBLOCK | SOCK_CLOEXEC));
        if (descriptor) {
            admit(std::move(descriptor));
        } else if (errno == EAGAIN || errno == ECONNABORTED) {
            break;
        } else {
            pause_.expires_after(kPauseWithoutDescriptors);
            return pause_.async_wait([this](const IoError&) { await_clients(); });
        }
    }
    await_clients();
}

void HttpServer::Loop::admit(Fd descriptor) {
    std::erase_if(connections_, [](const auto& connection) { return connection->stage() == Stage::Closed; });
    if (connections_.size() >= limits_.connections && !drop_stalest(false)) return;
    StreamSocket socket(context_.get_executor());
    IoError error;
    if (socket.assign(any_protocol(), descriptor.get(), error)) return;
    const int number = descriptor.release();

    const auto& connection = connections_.emplace_back(std::make_shared<HttpConnection>(std::move(socket), limits_));
    if (!listener_.admits(number)) return connection->refuse(HttpStatus::Forbidden, "only root may use this socket");
    connection->read_request([this, on_loopback = reached_loopback(number)](const auto& asking, HttpSender sender) {
        sender.on_loopback = on_loopback;
        dispatch(asking, sender);
    });
}

void HttpServer::Loop::dispatch(const std::shared_ptr<HttpConnection>& connection, const HttpSender& sender) {
    const HttpRequest& request = connection->request();
    const auto queue =
        std::ranges::find_if(queues_, [&](const RouteQueue& each) { return each.route().matches(request.path); });
    if (queue == queues_.end()) {
        std::string paths;
        for (const RouteQueue& each : queues_) paths += " " + each.route().path;
        connection->refuse(HttpStatus::NotFound, "no such route; there are" + paths);
    } else if (!listener_.is_unix() && !host_check_.admits(sender, queue->route().for_scrapers)) {
        connection->refuse(HttpStatus::Forbidden,
                           fmt::format("a web page could have made '{}' lead here; use this host's address, or give "
                                       "the daemon that name with --allow-host",
                                       printable(sender.host.substr(0, NI_MAXHOST))));
    } else if (const auto& methods = queue->route().methods; std::ranges::count(methods, request.method) == 0) {
        const std::string allow = fmt::format("{}", fmt::join(methods, ", "));
        connection->answer(std::make_shared<HttpResponse>(HttpResponse{
            .status = HttpStatus::MethodNotAllowed, .body = "this route takes " + allow + "\n", .allow = allow}));
    } else {
        queue->add(connection);
        limit_waiting();
    }
}

/// Sheds from the longest queue, so that a flood on one route cannot starve the others.
void HttpServer::Loop::limit_waiting() {
    std::size_t waiting = 0;
    for (const RouteQueue& queue : queues_) waiting += queue.waiting();
    if (waiting > limits_.waiting) std::ranges::max_element(queues_, {}, &RouteQueue::waiting)->shed_one();
}

void HttpServer::Loop::limit_unsent_bytes() {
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

/// Connections that are waiting for a handler are never dropped.
bool HttpServer::Loop::drop_stalest(bool only_writers) {
    HttpConnection* stalest = nullptr;
    for (const auto& connection : connections_) {
        const Stage stage = connection->stage();
        if (only_writers ? stage != Stage::Writing : stage == Stage::Waiting) continue;
        if (stalest == nullptr || connection->last_progress() < stalest->last_progress()) stalest = connection.get();
    }
    if (stalest != nullptr) stalest->close();
    return stalest != nullptr;
}

HttpServer::HttpServer(const Listener& listener, std::vector<HttpRoute> routes, const HttpLimits& limits,
                       const std::vector<std::string>& host_names)
    : loop_(std::make_unique<Loop>(listener, std::move(routes), limits, host_names)) {}

HttpServer::~HttpServer() = default;

}  // namespace heaptap
