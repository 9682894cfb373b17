#include "daemon/http/connection.h"

#include <fmt/core.h>
#include <sys/socket.h>

#include "base/units.h"

namespace heaptap {
namespace {

constexpr Duration kDrainTime = std::chrono::seconds(1);

}  // namespace

HttpConnection::HttpConnection(Fd socket, const HttpLimits& limits)
    : socket_(std::move(socket)), limits_(&limits), deadline_(now() + limits.head_time) {}

pollfd HttpConnection::interest() const {
    if (stage_ == Stage::Waiting) return {.fd = -1};
    return {.fd = socket_.get(), .events = static_cast<short>(stage_ == Stage::Writing ? POLLOUT : POLLIN)};
}

bool HttpConnection::advance() {
    if (stage_ == Stage::Reading) {
        read_head();
        return stage_ == Stage::Waiting;
    }
    if (stage_ == Stage::Draining) receive();
    if (stage_ == Stage::Writing) write_response();
    return false;
}

void HttpConnection::enforce_deadline(Instant time) {
    if (time < deadline_) return;
    if (stage_ == Stage::Reading) {
        refuse(HttpStatus::RequestTimeout,
               fmt::format("a request must come within {}", format_duration(limits_->head_time)));
    } else if (stage_ == Stage::Waiting) {
        refuse(HttpStatus::Unavailable, "the answer is taking too long; try again");
    } else {
        close();
    }
}

void HttpConnection::answer(SharedResponse response) {
    response_ = std::move(response);
    head_ = response_head(*response_);
    enter(Stage::Writing, limits_->answer_time);
    write_response();
}

void HttpConnection::refuse(HttpStatus status, std::string_view why) {
    answer(std::make_shared<HttpResponse>(HttpResponse{.status = status, .body = fmt::format("{}\n", why)}));
}

void HttpConnection::close() {
    stage_ = Stage::Closed;
    response_.reset();
    socket_.reset();
}

void HttpConnection::enter(Stage stage, Duration patience) {
    stage_ = stage;
    last_progress_ = now();
    deadline_ = last_progress_ + patience;
}

std::string HttpConnection::receive() {
    std::string piece(limits_->head_bytes, '\0');
    const ssize_t count = recv(socket_.get(), piece.data(), piece.size(), 0);
    if (count == 0 || (count < 0 && errno != EAGAIN)) close();
    piece.resize(std::max<ssize_t>(count, 0));
    return piece;
}

// A trickle of input does not count as progress, so a slow sender is the first to make way.
void HttpConnection::read_head() {
    head_ += receive().substr(0, limits_->head_bytes - head_.size());
    if (stage_ == Stage::Closed) return;
    if (!has_whole_head(head_)) {
        if (head_.size() < limits_->head_bytes) return;
        refuse(HttpStatus::HeadTooLarge, fmt::format("a request may have {} bytes", limits_->head_bytes));
    } else if (const auto request = parse_request(head_); !request) {
        refuse(HttpStatus::BadRequest, "this is a server of plain HTTP/1.1");
    } else if (request->has_body) {
        refuse(HttpStatus::ContentTooLarge, "no route takes a body");
    } else {
        request_ = *request;
        enter(Stage::Waiting, limits_->answer_time);
    }
}

void HttpConnection::write_response() {
    const std::string_view head = head_;
    const std::string_view body = request_.method == "HEAD" ? std::string_view() : response_->body;
    while (sent_ < head.size() + body.size()) {
        const bool in_head = sent_ < head.size();
        const std::string_view rest = in_head ? head.substr(sent_) : body.substr(sent_ - head.size());
        const int more = in_head && !body.empty() ? MSG_MORE : 0;
        const ssize_t count = send(socket_.get(), rest.data(), rest.size(), MSG_NOSIGNAL | more);
        if (count < 0) {
            if (errno != EAGAIN) close();
            return;
        }
        sent_ += count;
        last_progress_ = now();
    }
    response_.reset();
    shutdown(socket_.get(), SHUT_WR);
    enter(Stage::Draining, kDrainTime);
}

}  // namespace heaptap
