// Requests without a body, their answers, and the routes that make one from the other.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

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

    bool operator==(const HttpRequest&) const = default;
};

struct HttpResponse {
    HttpStatus status = HttpStatus::Ok;
    std::string body;
    std::string_view content_type = "text/plain; charset=utf-8";
    std::string allow;  // the methods, for MethodNotAllowed
};

using SharedResponse = std::shared_ptr<const HttpResponse>;

struct HttpRoute {
    std::string path;  // a final `*` matches anything
    std::vector<std::string> methods;
    std::function<HttpResponse(const HttpRequest&)> handler;  // may take long, and may throw
    bool for_scrapers = true;                                 // scrapers may use any host name; see HostCheck

    [[nodiscard]] bool matches(std::string_view requested) const {
        return path.ends_with('*') ? requested.starts_with(path.substr(0, path.size() - 1)) : requested == path;
    }
};

}  // namespace heaptap
