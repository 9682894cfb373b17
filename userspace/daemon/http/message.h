// As much of HTTP/1.1 as a server needs whose requests have no body and whose connections carry one request each.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace heaptap {

enum class HttpStatus : std::uint16_t {
    Ok = 200,
    BadRequest = 400,
    Forbidden = 403,
    NotFound = 404,
    MethodNotAllowed = 405,
    RequestTimeout = 408,
    Conflict = 409,
    ContentTooLarge = 413,
    HeadTooLarge = 431,
    InternalError = 500,
    Unavailable = 503,
};

struct HttpRequest {
    std::string method;
    std::string path;  // without the query
    bool has_body = false;

    bool operator==(const HttpRequest&) const = default;
};

struct HttpResponse {
    HttpStatus status = HttpStatus::Ok;
    std::string body;
    std::string_view content_type = "text/plain; charset=utf-8";
    std::string allow;  // the methods, for MethodNotAllowed
};

/// Whether `received` holds the empty line that ends the head of a request.
bool has_whole_head(std::string_view received);
/// Empty if it is not HTTP/1.
std::optional<HttpRequest> parse_request(std::string_view received);
std::string response_head(const HttpResponse& response);

}  // namespace heaptap
