#include "support/daemon/http.h"

#include <netinet/in.h>
#include <sys/socket.h>

#include "base/error.h"
#include "base/wakeup.h"
#include "daemon/http/address.h"
#include "support/child.h"

namespace heaptap::test {
namespace {

template <typename Address>
Fd connect_to(int family, const Address& address) {
    Fd connection(socket(family, SOCK_STREAM | SOCK_CLOEXEC, 0));
    if (connect(connection.get(), reinterpret_cast<const sockaddr*>(&address), sizeof address) != 0) {
        throw Error("cannot connect: {}", errno_text());
    }
    return connection;
}

sockaddr_in loopback(const std::string& address) {
    return {.sin_family = AF_INET,
            .sin_port = htons(parse_tcp_address(address).port),
            .sin_addr = {htonl(INADDR_LOOPBACK)}};
}

}  // namespace

HttpClient::HttpClient(const std::string& address)
    : socket_(address.starts_with('/') ? connect_to(AF_UNIX, unix_address(address))
                                       : connect_to(AF_INET, loopback(address))) {}

bool HttpClient::send(std::string_view text) const {
    return ::send(socket_.get(), text.data(), text.size(), MSG_NOSIGNAL) == std::ssize(text);
}

bool HttpClient::has_input() const { return wait_readable({socket_.get()}, Duration::zero()); }

HttpAnswer HttpClient::answer() const {
    std::string text;
    std::string piece(1 << 16, '\0');
    while (true) {
        if (!wait_readable({socket_.get()}, patience())) throw Error("the server neither answered nor hung up");
        const ssize_t count = read(socket_.get(), piece.data(), piece.size());
        if (count <= 0) break;
        text.append(piece, 0, count);
    }
    const std::size_t end = text.find("\r\n\r\n");
    if (end == std::string::npos) return {};
    return {.status = std::stoi(text.substr(text.find(' '), 4)),
            .head = text.substr(0, end + 2),
            .body = text.substr(end + 4)};
}

std::string request_for(std::string_view method, std::string_view path) {
    return fmt::format("{} {} HTTP/1.1\r\nHost: localhost\r\n\r\n", method, path);
}

HttpAnswer ask_raw(const std::string& address, std::string_view request) {
    const HttpClient client(address);
    client.send(request);
    return client.answer();
}

std::string get(const std::string& address, std::string_view path) {
    const HttpAnswer answer = ask_raw(address, request_for("GET", path));
    if (answer.status != 200) throw Error("GET {} gave status {}: {}", path, answer.status, answer.body);
    return answer.body;
}

}  // namespace heaptap::test
