#pragma once

#include <sys/un.h>

#include <cstdint>
#include <string>
#include <string_view>

namespace heaptap {

constexpr std::string_view kDefaultListenAddress = "127.0.0.1:9742";
constexpr std::string_view kDefaultSocketPath = "/run/heaptap.sock";

struct TcpAddress {
    std::string host;  // empty for every interface
    std::uint16_t port = 0;

    [[nodiscard]] std::string text() const;
    bool operator==(const TcpAddress&) const = default;
};

/// `127.0.0.1:9742`, `localhost:9742`, `[::1]:9742` or `:9742`. Throws UsageError.
TcpAddress parse_tcp_address(std::string_view text);
/// Throws UsageError if `path` is empty or too long for a socket.
sockaddr_un unix_address(const std::string& path);

}  // namespace heaptap
