#pragma once

#include <poll.h>

#include <memory>
#include <string>

#include "base/fd.h"
#include "daemon/http/limits.h"
#include "daemon/http/message.h"

namespace heaptap {

using SharedResponse = std::shared_ptr<const HttpResponse>;

/// One request and its answer, on a socket that never blocks. Each stage has a deadline.
class HttpConnection {
  public:
    enum class Stage : std::uint8_t {
        Reading,
        Waiting,  // for `answer` to be called
        Writing,
        Draining,  // closing with input unread would reset the connection, and could cut the answer short
        Closed,
    };

    HttpConnection(Fd socket, const HttpLimits& limits);

    /// Reads or writes what it can. Returns true once, when the request has come.
    bool advance();
    void enforce_deadline(Instant time);
    void answer(SharedResponse response);
    void refuse(HttpStatus status, std::string_view why);
    void close();

    [[nodiscard]] Stage stage() const { return stage_; }
    [[nodiscard]] int socket() const { return socket_.get(); }
    [[nodiscard]] pollfd interest() const;
    [[nodiscard]] Instant deadline() const { return deadline_; }
    [[nodiscard]] Instant last_progress() const { return last_progress_; }
    [[nodiscard]] const HttpRequest& request() const { return request_; }
    /// Null unless it is being written.
    [[nodiscard]] const HttpResponse* response() const { return response_.get(); }

  private:
    void enter(Stage stage, Duration patience);
    std::string receive();
    void read_head();
    void write_response();

    Fd socket_;
    const HttpLimits* limits_;
    Stage stage_ = Stage::Reading;
    Instant last_progress_ = now();
    Instant deadline_;
    std::string head_;  // of the request, and then of the response
    HttpRequest request_;
    SharedResponse response_;
    std::size_t sent_ = 0;
};

}  // namespace heaptap
