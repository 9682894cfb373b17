#include "daemon/http/connection.h"

#include <fmt/core.h>

#include <boost/beast/http/empty_body.hpp>
#include <boost/beast/http/parser.hpp>
#include <boost/beast/http/write.hpp>
#include <sstream>

#include "base/ids.h"
#include "base/text.h"
#include "base/units.h"

namespace heaptap {
namespace {

namespace http = boost::beast::http;

constexpr Duration kMaxDrainTime = std::chrono::seconds(1);

/// A target is `/path?query`, or a whole URL when it has come through a proxy.
std::string path_in(std::string_view target) {
    constexpr std::string_view kScheme = "http://";
    target = target.substr(0, target.find('?'));
    if (!target.starts_with(kScheme)) return std::string(target);
    const std::size_t start = target.find('/', kScheme.size());
    return start == std::string_view::npos ? "/" : std::string(target.substr(start));
}

HttpSender sender_of(const http::fields& headers) {
    const auto has_any = [&](std::initializer_list<std::string_view> names) {
        return std::ranges::any_of(names, [&](std::string_view name) { return headers.count(name) > 0; });
    };
    return {
        .host = std::string(headers["Host"]),
        .browser = has_any({"Accept-Language", "Origin", "Referer"}) || headers["User-Agent"].starts_with("Mozilla/"),
        .keep_alive = lower_case(headers["Connection"]) == "keep-alive",
        .proxied = has_any({"Forwarded", "X-Forwarded-For", "X-Real-IP", "Via"})};
}

std::string head_of(const HttpResponse& response) {
    http::response_header<> head;
    head.result(raw(response.status));
    head.set(http::field::content_type, response.content_type);
    head.set(http::field::content_length, std::to_string(response.body.size()));
    head.set("X-Content-Type-Options", "nosniff");
    if (!response.allow.empty()) head.set(http::field::allow, response.allow);
    head.set(http::field::connection, "close");
    std::ostringstream text;
    text << head;
    return text.str();
}

}  // namespace

void HttpConnection::read_request(Dispatch dispatch) {
    dispatch_ = std::move(dispatch);
    enter(Stage::Reading, limits_->head_time);
    receive();
}

void HttpConnection::answer(SharedResponse response) {
    response_ = std::move(response);
    head_ = head_of(*response_);
    IoError ignored;
    socket_.cancel(ignored);
    enter(Stage::Writing, limits_->answer_time);
    send_rest();
}

void HttpConnection::refuse(HttpStatus status, std::string_view why) {
    answer(std::make_shared<HttpResponse>(HttpResponse{.status = status, .body = fmt::format("{}\n", why)}));
}

void HttpConnection::close() {
    stage_ = Stage::Closed;
    IoError ignored;
    socket_.close(ignored);
    deadline_.cancel();
    response_.reset();
}

void HttpConnection::enter(Stage stage, Duration patience) {
    stage_ = stage;
    last_progress_ = now();
    deadline_.expires_after(patience);
    deadline_.async_wait([self = shared_from_this(), stage](const IoError& cancelled) {
        if (!cancelled && self->stage_ == stage) self->give_up();
    });
}

void HttpConnection::give_up() {
    if (stage_ == Stage::Reading) {
        refuse(HttpStatus::RequestTimeout,
               fmt::format("a request must come within {}", format_duration(limits_->head_time)));
    } else if (stage_ == Stage::Waiting) {
        refuse(HttpStatus::Unavailable, "the answer is taking too long; try again");
    } else {
        close();
    }
}

// Partial input does not count as progress, so a slow sender is the first to be dropped.
void HttpConnection::receive() {
    socket_.async_read_some(asio::buffer(input_),
                            [this, self = shared_from_this(), stage = stage_](const IoError& error, std::size_t count) {
                                if (stage_ != stage) return;
                                if (error) return close();
                                if (stage == Stage::Reading) take_input({input_.data(), count});
                                if (stage_ == stage) receive();
                            });
}

// Buffer the whole head before Beast parses it: its header table can take many times the size of the input.
void HttpConnection::take_input(std::string_view input) {
    for (const char letter : input) {
        if (++received_ > limits_->head_bytes)
            return refuse(HttpStatus::HeadTooLarge, fmt::format("a request may have {} bytes", limits_->head_bytes));
        // RFC 9112, section 2.2, lets a server skip empty lines and take a bare LF, as typed into netcat. Beast does
        // not.
        if (head_.empty() && (letter == '\r' || letter == '\n')) continue;
        if (letter == '\n' && !head_.ends_with('\r')) head_ += '\r';
        head_ += letter;
        if (head_.ends_with("\r\n\r\n")) return parse_head();
    }
}

void HttpConnection::parse_head() {
    http::request_parser<http::empty_body> parser;
    parser.header_limit(head_.size());
    IoError error;
    parser.put(asio::buffer(head_), error);
    if (error == http::error::body_limit || (!error && !parser.is_done()))
        return refuse(HttpStatus::ContentTooLarge, "no route takes a body");
    if (error) return refuse(HttpStatus::BadRequest, "this is a server of plain HTTP/1.1");

    request_ = {.method = std::string(parser.get().method_string()), .path = path_in(parser.get().target())};
    enter(Stage::Waiting, limits_->answer_time);
    dispatch_(shared_from_this(), sender_of(parser.get()));
}

void HttpConnection::send_rest() {
    const std::string_view body = request_.method == "HEAD" ? std::string_view() : response_->body;
    if (sent_ == head_.size() + body.size()) {
        response_.reset();
        IoError ignored;
        socket_.shutdown(StreamSocket::shutdown_send, ignored);
        enter(Stage::Draining, kMaxDrainTime);
        return receive();
    }
    const std::array<asio::const_buffer, 2> rest{asio::buffer(head_) + sent_,
                                                 asio::buffer(body) + (sent_ - std::min(sent_, head_.size()))};
    socket_.async_write_some(rest, [this, self = shared_from_this()](const IoError& error, std::size_t count) {
        if (error || stage_ == Stage::Closed) return close();
        sent_ += count;
        last_progress_ = now();
        send_rest();
    });
}

}  // namespace heaptap
