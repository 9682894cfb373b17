#include "daemon/http/address.h"

#include <sys/socket.h>

#include <charconv>

#include "base/error.h"
#include "base/text.h"

namespace heaptap {

std::string TcpAddress::text() const {
    return host.find(':') == std::string::npos ? fmt::format("{}:{}", host, port) : fmt::format("[{}]:{}", host, port);
}

TcpAddress parse_tcp_address(std::string_view text) {
    const std::size_t colon = text.rfind(':');
    std::string_view host = text.substr(0, colon);
    const bool bracketed = host.starts_with('[') && host.ends_with(']');
    if (bracketed) host = host.substr(1, host.size() - 2);

    TcpAddress address{.host = std::string(host)};
    const std::string_view port = colon == std::string_view::npos ? "" : text.substr(colon + 1);
    const auto [end, error] = std::from_chars(port.begin(), port.end(), address.port);
    if (error != std::errc{} || end != port.end() ||
        host.find_first_of(bracketed ? " /" : " /:[]") != std::string::npos) {
        throw UsageError("'{}' is no address; give HOST:PORT with a port up to 65535, such as {} or [::1]:9742",
                         printable(text), kDefaultListenAddress);
    }
    return address;
}

sockaddr_un unix_address(const std::string& path) {
    sockaddr_un address{.sun_family = AF_UNIX};
    if (path.empty() || path.size() >= sizeof address.sun_path) {
        throw UsageError("the socket path '{}' has {} bytes; give one of 1 to {}, such as {}", printable(path),
                         path.size(), sizeof address.sun_path - 1, kDefaultSocketPath);
    }
    path.copy(address.sun_path, path.size());
    return address;
}

}  // namespace heaptap
