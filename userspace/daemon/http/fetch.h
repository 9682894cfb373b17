#pragma once

#include <string>
#include <variant>

#include "base/error.h"
#include "daemon/http/address.h"
#include "daemon/http/message.h"

namespace heaptap {

/// A port, or the path of a Unix socket.
using HttpServerAddress = std::variant<TcpAddress, std::string>;

/// No connection was made. The message holds only the cause.
class ConnectError : public Error {
  public:
    ConnectError(int error_number, const std::string& cause) : Error("{}", cause), number(error_number) {}

    int number;  // as in errno, or 0 if the host's name is unknown
};

/// Makes one request, on a connection of its own. Throws ConnectError, or Error if no whole answer of at most
/// `max_body_bytes` comes within 30 s.
HttpResponse fetch(const HttpServerAddress& server, const HttpRequest& request, std::size_t max_body_bytes);

}  // namespace heaptap
