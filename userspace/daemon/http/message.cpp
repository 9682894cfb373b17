#include "daemon/http/message.h"

#include <fmt/core.h>

#include <algorithm>
#include <cctype>
#include <sstream>

#include "base/ids.h"

namespace heaptap {
namespace {

std::string_view reason(HttpStatus status) {
    switch (status) {
        case HttpStatus::Ok:
            return "OK";
        case HttpStatus::BadRequest:
            return "Bad Request";
        case HttpStatus::Forbidden:
            return "Forbidden";
        case HttpStatus::NotFound:
            return "Not Found";
        case HttpStatus::MethodNotAllowed:
            return "Method Not Allowed";
        case HttpStatus::RequestTimeout:
            return "Request Timeout";
        case HttpStatus::Conflict:
            return "Conflict";
        case HttpStatus::ContentTooLarge:
            return "Content Too Large";
        case HttpStatus::HeadTooLarge:
            return "Request Header Fields Too Large";
        case HttpStatus::Unavailable:
            return "Service Unavailable";
        case HttpStatus::InternalError:
            break;
    }
    return "Internal Server Error";
}

bool announces_body(std::string header) {
    constexpr std::string_view kLength = "content-length:";
    std::ranges::transform(header, header.begin(), [](unsigned char letter) { return std::tolower(letter); });
    return header.starts_with("transfer-encoding:") ||
           (header.starts_with(kLength) && header.find_first_not_of(" \t\r0", kLength.size()) != std::string::npos);
}

/// A target is `/path?query`, or a whole URL when it has come through a proxy.
std::string path_in(std::string_view target) {
    constexpr std::string_view kScheme = "http://";
    target = target.substr(0, target.find('?'));
    if (!target.starts_with(kScheme)) return std::string(target);
    const std::size_t start = target.find('/', kScheme.size());
    return start == std::string_view::npos ? "/" : std::string(target.substr(start));
}

}  // namespace

bool has_whole_head(std::string_view received) {
    return received.find("\n\r\n") != std::string_view::npos || received.find("\n\n") != std::string_view::npos;
}

std::optional<HttpRequest> parse_request(std::string_view received) {
    std::istringstream lines{std::string(received)};
    std::string line;
    std::getline(lines >> std::ws, line);

    HttpRequest request;
    std::string target;
    std::string version;
    std::istringstream(line) >> request.method >> target >> version;
    if (version != "HTTP/1.1" && version != "HTTP/1.0") return std::nullopt;
    request.path = path_in(target);
    while (std::getline(lines, line) && !line.empty() && line != "\r") request.has_body |= announces_body(line);
    return request;
}

std::string response_head(const HttpResponse& response) {
    return fmt::format(
        "HTTP/1.1 {} {}\r\nContent-Type: {}\r\nContent-Length: {}\r\nX-Content-Type-Options: nosniff\r\n{}"
        "Connection: close\r\n\r\n",
        raw(response.status), reason(response.status), response.content_type, response.body.size(),
        response.allow.empty() ? "" : "Allow: " + response.allow + "\r\n");
}

}  // namespace heaptap
