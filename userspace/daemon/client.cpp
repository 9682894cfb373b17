#include "daemon/client.h"

#include "base/error.h"
#include "base/text.h"
#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxComplaintBytes = 400;
constexpr std::string_view kHttpScheme = "http://";

TcpAddress reachable_address(std::string_view text) {
    TcpAddress address = parse_tcp_address(text);
    if (address.host.empty()) address.host = "127.0.0.1";
    return address;
}

std::string cure_for(const ConnectError& error, bool is_socket) {
    if (!is_socket) return "start `heaptap daemon`, or give the address of its --listen";
    if (error.number != EACCES) return "start `heaptap daemon`, or give the path of its --socket";
    return fmt::format("the socket belongs to root, so use sudo, or connect to the read-only port, {} by default",
                       kDefaultListenAddress);
}

}  // namespace

bool is_url(std::string_view text) {
    const std::size_t end = text.find("://");
    return end != std::string_view::npos && end > 0 && text.find('/') > end;
}

DaemonClient::DaemonClient(std::string address) : address_(std::move(address)), server_(address_) {
    if (lower_case(address_).starts_with(kHttpScheme)) {
        const std::string_view rest = std::string_view(address_).substr(kHttpScheme.size());
        const std::string host(rest.substr(0, rest.find('/')));
        const bool has_port = host.find(':') != std::string::npos && !host.ends_with(']');
        server_ = reachable_address(has_port ? host : host + ":80");
        if (rest.size() > host.size() + 1) snapshot_path_ = rest.substr(host.size());
    } else if (is_url(address_)) {
        throw UsageError(
            "heaptap speaks plain HTTP, not '{}'; give http://HOST:PORT, or fetch it with curl and pipe "
            "it to `heaptap report -`",
            printable(address_));
    } else if (address_.find('/') == std::string::npos && address_.find(':') != std::string::npos) {
        server_ = reachable_address(address_);
    } else {
        unix_address(address_);
    }
}

Snapshot DaemonClient::snapshot() const {
    const std::string body = request("GET", snapshot_path_);
    try {
        return parse_snapshot(body);
    } catch (const Error& error) {
        throw Error("cannot read the snapshot from {}: {}; check that this is a heaptap daemon, or its /snapshot",
                    printable(address_), error.what());
    }
}

void DaemonClient::start_trace(Pid pid) const { control("POST", "traces", pid); }
void DaemonClient::stop_trace(Pid pid) const { control("DELETE", "traces", pid); }
void DaemonClient::explain(Pid pid) const { control("POST", "explain", pid); }

void DaemonClient::control(const char* method, std::string_view route, Pid pid) const {
    if (!can_control()) {
        throw Error("{} is read-only; to start or stop a trace, connect to the daemon's socket, {} by default",
                    printable(address_), kDefaultSocketPath);
    }
    request(method, fmt::format("/{}/{}", route, raw(pid)));
}

std::string DaemonClient::request(const char* method, const std::string& path) const {
    const std::string where = printable(address_);
    HttpResponse answer;
    try {
        answer = fetch(server_, {method, path}, kMaxSnapshotBytes);
    } catch (const ConnectError& error) {
        throw Error("cannot connect to {}: {}; {}", where, error.what(), cure_for(error, can_control()));
    } catch (const Error& error) {
        throw Error("{}: {}; check that a heaptap daemon runs there", where, error.what());
    }
    if (raw(answer.status) / 100 != 2) {
        const std::string complaint = answer.body.substr(0, std::min(answer.body.find('\n'), kMaxComplaintBytes));
        throw Error("{} (HTTP status {} from {})", complaint.empty() ? "refused" : printable(complaint),
                    raw(answer.status), where);
    }
    return std::move(answer.body);
}

}  // namespace heaptap
