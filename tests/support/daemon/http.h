// A client that sends whatever a test tells it to.
#pragma once

#include <string>
#include <string_view>

#include "base/fd.h"

namespace heaptap::test {

struct HttpAnswer {
    int status = 0;  // 0 if the server closed the connection without one
    std::string head;
    std::string body;
};

class HttpClient {
  public:
    /// `127.0.0.1:PORT`, or the path of a socket. Throws if it cannot connect.
    explicit HttpClient(const std::string& address);

    /// False once the server has hung up.
    bool send(std::string_view text) const;  // NOLINT(modernize-use-nodiscard)
    [[nodiscard]] bool has_input() const;
    /// Reads until the server hangs up.
    [[nodiscard]] HttpAnswer answer() const;

  private:
    Fd socket_;
};

std::string request_for(std::string_view method, std::string_view path);
HttpAnswer ask_raw(const std::string& address, std::string_view request);
/// The body. Throws unless the status is 200.
std::string get(const std::string& address, std::string_view path);

}  // namespace heaptap::test
