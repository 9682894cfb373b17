#include "daemon/http/fetch.h"

#include <netdb.h>

#include "base/units.h"
#include "daemon/http/asio.h"
//
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>

namespace heaptap {
namespace {

using Endpoint = asio::generic::stream_protocol::endpoint;

constexpr Duration kMaxConnectTime = std::chrono::seconds(3);
constexpr Duration kMaxAnswerTime = std::chrono::seconds(30);

std::vector<Endpoint> endpoints_of(const HttpServerAddress& server) {
    if (const auto* path = std::get_if<std::string>(&server)) {
        const sockaddr_un address = unix_address(*path);
        return {Endpoint(&address, sizeof address)};
    }
    const auto& [host, port] = std::get<TcpAddress>(server);
    const addrinfo wanted{.ai_flags = AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    if (const int error = getaddrinfo(host.c_str(), std::to_string(port).c_str(), &wanted, &found); error != 0)
        throw ConnectError(0, gai_strerror(error));
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);
    std::vector<Endpoint> endpoints;
    for (; found != nullptr; found = found->ai_next) endpoints.emplace_back(found->ai_addr, found->ai_addrlen);
    return endpoints;
}

/// A socket whose operations have a timeout, which Asio's blocking calls lack.
class PatientSocket {
  public:
    StreamSocket& socket() { return socket_; }
    auto on_done() {
        return [this](const IoError& error, auto...) { result_ = error; };
    }
    /// Runs the operation that was given `on_done`.
    IoError finish(Duration patience) {
        context_.restart();
        context_.run_for(patience);
        if (context_.stopped()) return result_;
        socket_.close();
        context_.run();
        return asio::error::timed_out;
    }

  private:
    asio::io_context context_;
    StreamSocket socket_{context_.get_executor()};
    IoError result_;
};

}  // namespace

HttpResponse fetch(const HttpServerAddress& server, const HttpRequest& request, std::size_t max_body_bytes) {
    namespace http = boost::beast::http;
    PatientSocket patient;
    IoError error;
    for (const Endpoint& endpoint : endpoints_of(server)) {
        patient.socket().close();
        patient.socket().async_connect(endpoint, patient.on_done());
        error = patient.finish(kMaxConnectTime);
        if (!error) break;
    }
    if (error) throw ConnectError(error.value(), error.message());

    http::request<http::empty_body> question(http::string_to_verb(request.method), request.path, 11);
    const auto* tcp = std::get_if<TcpAddress>(&server);
    question.set(http::field::host, tcp != nullptr ? tcp->text() : "localhost");
    question.keep_alive(false);
    http::write(patient.socket(), question, error);  // fits the socket's buffer, so it does not wait

    boost::beast::flat_buffer input;
    input.reserve(std::size_t{64} << 10U);  // Beast reads no more at a time than there is room for
    http::response_parser<http::string_body> answer;
    answer.body_limit(max_body_bytes);
    // Read despite a write error: a server that refuses this peer may answer and hang up before the request is written.
    const Instant deadline = now() + kMaxAnswerTime;
    do {
        http::async_read_some(patient.socket(), input, answer, patient.on_done());
        error = patient.finish(deadline - now());
    } while (!error && !answer.is_done());
    if (error) {
        throw Error("no whole answer of at most {} came within {} ({})", format_bytes(max_body_bytes),
                    format_duration(kMaxAnswerTime), error.message());
    }
    return {.status = static_cast<HttpStatus>(answer.get().result_int()), .body = std::move(answer.get().body())};
}

}  // namespace heaptap
