#include "daemon/client.h"

#include <httplib.h>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

constexpr std::chrono::seconds kConnectTimeout{3};
constexpr std::chrono::seconds kAnswerTimeout{30};
constexpr std::size_t kLongestComplaint = 400;

std::optional<TcpAddress> tcp_address_in(std::string_view text) {
    constexpr std::string_view kScheme = "http://";
    if (text.starts_with(kScheme)) {
        text.remove_prefix(kScheme.size());
        if (text.ends_with('/')) text.remove_suffix(1);
    } else if (text.find("://") != std::string_view::npos) {
        throw UsageError("the daemon speaks plain HTTP, not '{}'; give HOST:PORT or the path of its socket",
                         printable(text));
    } else if (text.find('/') != std::string_view::npos || text.find(':') == std::string_view::npos) {
        return std::nullopt;
    }
    TcpAddress address = parse_tcp_address(text);
    if (address.host.empty()) address.host = "127.0.0.1";
    return address;
}

/// httplib does not say why a connection failed.
std::string why_unreachable(const std::string& socket_path) {
    if (access(socket_path.c_str(), W_OK) == 0) return "nothing listens there; start `heaptap daemon`";
    if (errno != EACCES) return errno_text() + "; start `heaptap daemon`, or give the path of its --socket";
    return fmt::format("the socket belongs to root; use sudo, or connect to the read-only port, {} by default",
                       kDefaultListenAddress);
}

}  // namespace

DaemonClient::DaemonClient(std::string address) : address_(std::move(address)), tcp_(tcp_address_in(address_)) {
    if (!tcp_) unix_address(address_);
}

Snapshot DaemonClient::snapshot() const {
    const std::string body = request("GET", "/snapshot");
    try {
        return parse_snapshot(body);
    } catch (const Error& error) {
        throw Error("cannot read the snapshot from {}: {}; check that a heaptap daemon listens there",
                    printable(address_), error.what());
    }
}

void DaemonClient::start_trace(Pid pid) const { control("POST", pid); }
void DaemonClient::stop_trace(Pid pid) const { control("DELETE", pid); }

void DaemonClient::control(const char* method, Pid pid) const {
    if (!can_control()) {
        throw Error("{} is read-only; to start or stop a trace, connect to the daemon's socket, {} by default",
                    printable(address_), kDefaultSocketPath);
    }
    request(method, fmt::format("/traces/{}", raw(pid)));
}

std::string DaemonClient::request(const char* method, const std::string& path) const {
    httplib::Client client(tcp_ ? tcp_->host : address_, tcp_ ? tcp_->port : 80);
    if (!tcp_) client.set_address_family(AF_UNIX);
    client.set_connection_timeout(kConnectTimeout);
    client.set_read_timeout(kAnswerTimeout);

    std::string body;
    const Instant deadline = now() + kAnswerTimeout;
    httplib::Request question;
    question.method = method;
    question.path = path;
    if (!tcp_) question.set_header("Host", "localhost");
    question.content_receiver = [&](const char* data, std::size_t size, std::uint64_t, std::uint64_t) {
        body.append(data, size);
        return body.size() <= kMostSnapshotBytes && now() < deadline;
    };
    const httplib::Result answer = client.send(question);

    const std::string where = printable(address_);
    if (answer.error() == httplib::Error::Connection || answer.error() == httplib::Error::ConnectionTimeout) {
        throw Error("cannot connect to {}: {}", where,
                    tcp_ ? "start `heaptap daemon`, or give the address of its --listen" : why_unreachable(address_));
    }
    if (!answer) {
        throw Error("no whole answer of at most {} came from {} within {}; check that a heaptap daemon runs there",
                    format_bytes(kMostSnapshotBytes), where, format_duration(kAnswerTimeout));
    }
    if (answer->status / 100 != 2) {
        const std::string complaint = body.substr(0, std::min(body.find('\n'), kLongestComplaint));
        throw Error("{} (HTTP status {} from {})", complaint.empty() ? "refused" : printable(complaint), answer->status,
                    where);
    }
    return body;
}

}  // namespace heaptap
