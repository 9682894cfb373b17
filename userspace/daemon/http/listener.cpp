#include "daemon/http/listener.h"

#include <fcntl.h>
#include <netdb.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <cstring>
#include <memory>

#include "base/error.h"
#include "base/text.h"

namespace heaptap {
namespace {

constexpr int kMaxBacklog = 1024;
/// These bound the kernel's buffers for each client. The kernel doubles both.
constexpr int kSendBufferBytes = 64 << 10;
constexpr int kReceiveBufferBytes = 8 << 10;

Fd stream_socket(int family) { return Fd(socket(family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0)); }

void set_option(const Fd& socket, int level, int name, int value) {
    setsockopt(socket.get(), level, name, &value, sizeof value);
}

bool bind_and_listen(const Fd& socket, const void* address, socklen_t size) {
    return socket && bind(socket.get(), static_cast<const sockaddr*>(address), size) == 0 &&
           listen(socket.get(), kMaxBacklog) == 0;
}

std::uint16_t bound_port(const Fd& socket) {
    sockaddr_in6 address{};  // the port is at the same place in both families
    socklen_t size = sizeof address;
    getsockname(socket.get(), reinterpret_cast<sockaddr*>(&address), &size);
    return ntohs(address.sin6_port);
}

void remove_if_stale(const std::string& path, const sockaddr_un& address) {
    struct stat status {};
    if (lstat(path.c_str(), &status) != 0) return;
    if (!S_ISSOCK(status.st_mode)) {
        throw Error("{} exists and is no socket; remove it, or give another --socket", printable(path));
    }
    const Fd probe = stream_socket(AF_UNIX);
    if (connect(probe.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) == 0 || errno == EAGAIN) {
        throw Error("another daemon listens on {}; stop it, or give another --socket", printable(path));
    }
    if (errno == ECONNREFUSED) unlink(path.c_str());
}

}  // namespace

Listener::Listener(TcpAddress address) {
    const addrinfo wanted{.ai_flags = AI_PASSIVE | AI_NUMERICSERV, .ai_socktype = SOCK_STREAM};
    addrinfo* found = nullptr;
    const char* host = address.host.empty() ? nullptr : address.host.c_str();
    if (const int error = getaddrinfo(host, std::to_string(address.port).c_str(), &wanted, &found); error != 0) {
        throw Error("cannot listen on {}: {}; give --listen an address of this host", printable(address.text()),
                    gai_strerror(error));
    }
    const std::unique_ptr<addrinfo, void (*)(addrinfo*)> owner(found, freeaddrinfo);

    int error = 0;
    for (; found != nullptr && error != EADDRINUSE; found = found->ai_next) {
        socket_ = stream_socket(found->ai_family);
        if (socket_) set_option(socket_, SOL_SOCKET, SO_REUSEADDR, 1);  // a restart need not wait for old connections
        if (socket_) set_option(socket_, SOL_SOCKET, SO_SNDBUF, kSendBufferBytes);
        if (socket_) set_option(socket_, SOL_SOCKET, SO_RCVBUF, kReceiveBufferBytes);
        if (bind_and_listen(socket_, found->ai_addr, found->ai_addrlen)) {
            address.port = bound_port(socket_);
            if (address.host.empty()) address.host = found->ai_family == AF_INET ? "0.0.0.0" : "::";
            address_ = address.text();
            return;
        }
        error = errno;
    }
    throw Error("cannot listen on {}: {}; {}", printable(address.text()), errno_text(error),
                error == EADDRINUSE ? "stop the program that has this port, or give another --listen"
                                    : "give --listen an address of this host");
}

Listener::Listener(std::string path) : socket_(stream_socket(AF_UNIX)), address_(std::move(path)) {
    const sockaddr_un address = unix_address(address_);
    remove_if_stale(address_, address);
    // The file takes its mode from the socket, so there is no moment at which others could connect.
    if (fchmod(socket_.get(), S_IRUSR | S_IWUSR) != 0 || !bind_and_listen(socket_, &address, sizeof address)) {
        const std::string cause = errno_text();
        throw Error("cannot make the socket {}: {}; run as root, or give a --socket in a folder that you can write to",
                    printable(address_), cause);
    }
    file_.reset(open(address_.c_str(), O_PATH | O_NOFOLLOW | O_CLOEXEC));
    is_unix_ = true;
}

void Listener::remove_file() const {
    struct stat ours {};
    struct stat present {};
    if (file_ && fstat(file_.get(), &ours) == 0 && lstat(address_.c_str(), &present) == 0 &&
        ours.st_dev == present.st_dev && ours.st_ino == present.st_ino) {
        unlink(address_.c_str());
    }
}

bool Listener::admits(int connection) const {
    if (!is_unix_) return true;
    ucred peer{};
    socklen_t size = sizeof peer;
    return getsockopt(connection, SOL_SOCKET, SO_PEERCRED, &peer, &size) == 0 &&
           (peer.uid == 0 || peer.uid == geteuid());
}

bool reached_loopback(int connection) {
    sockaddr_in6 six{};
    socklen_t size = sizeof six;
    getsockname(connection, reinterpret_cast<sockaddr*>(&six), &size);
    constexpr std::size_t kMappedAddressStart = 12;
    if (six.sin6_family == AF_INET6) {
        return IN6_IS_ADDR_LOOPBACK(&six.sin6_addr) ||
               (IN6_IS_ADDR_V4MAPPED(&six.sin6_addr) && six.sin6_addr.s6_addr[kMappedAddressStart] == IN_LOOPBACKNET);
    }
    sockaddr_in four{};
    std::memcpy(&four, &six, sizeof four);
    return four.sin_family == AF_INET && ntohl(four.sin_addr.s_addr) >> IN_CLASSA_NSHIFT == IN_LOOPBACKNET;
}

}  // namespace heaptap
