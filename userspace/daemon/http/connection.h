#pragma once

#include <functional>
#include <memory>
#include <string>

#include "daemon/http/asio.h"
#include "daemon/http/host_check.h"
#include "daemon/http/limits.h"
#include "daemon/http/message.h"

namespace heaptap {

/// One request and its answer. Each stage has a deadline.
class HttpConnection : public std::enable_shared_from_this<HttpConnection> {
  public:
    enum class Stage : std::uint8_t {
        Reading,
        Waiting,  // for `answer` to be called
        Writing,
        Draining,  // closing with unread input would reset the connection, and could truncate the answer
        Closed,
    };
    using Dispatch = std::function<void(const std::shared_ptr<HttpConnection>&, HttpSender)>;

    HttpConnection(StreamSocket socket, const HttpLimits& limits)
        : socket_(std::move(socket)), deadline_(socket_.get_executor()), limits_(&limits) {}

    /// Calls `dispatch` once a valid request has arrived.
    void read_request(Dispatch dispatch);
    void answer(SharedResponse response);
    void refuse(HttpStatus status, std::string_view why);
    void close();

    [[nodiscard]] Stage stage() const { return stage_; }
    [[nodiscard]] Instant last_progress() const { return last_progress_; }
    [[nodiscard]] const HttpRequest& request() const { return request_; }
    /// Null unless a response is being written.
    [[nodiscard]] const HttpResponse* response() const { return response_.get(); }

  private:
    void enter(Stage stage, Duration patience);
    void give_up();
    void receive();
    void take_input(std::string_view input);
    void parse_head();
    void send_rest();

    StreamSocket socket_;
    IoTimer deadline_;
    const HttpLimits* limits_;
    Dispatch dispatch_;
    Stage stage_ = Stage::Reading;
    Instant last_progress_ = now();
    std::array<char, 2048> input_{};
    std::size_t received_ = 0;
    std::string head_;  // of the request, and then of the response
    HttpRequest request_;
    SharedResponse response_;
    std::size_t sent_ = 0;
};

}  // namespace heaptap
