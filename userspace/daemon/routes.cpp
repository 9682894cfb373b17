#include "daemon/routes.h"

#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "daemon/naming.h"
#include "report/pprof.h"
#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

constexpr std::string_view kTraces = "/traces/";
constexpr std::string_view kIndex =
    R"(This is heaptap daemon. Give its address to `heaptap report` or `heaptap top --connect` to see what grows.

GET /metrics             for Prometheus
GET /healthz             ok, or why it cannot trace
GET /debug/pprof/heap    a pprof profile of the bytes in use
GET /debug/pprof/allocs  a pprof profile of the bytes allocated
GET /snapshot            everything, as JSON
)";
constexpr std::string_view kControlIndex = R"(POST /traces/PID         starts a trace
DELETE /traces/PID       stops it
)";

HttpRoute reader(std::string path, std::function<HttpResponse()> read) {
    return {std::move(path), {"GET", "HEAD"}, [read = std::move(read)](const HttpRequest&) { return read(); }};
}

HttpResponse health(const std::optional<std::string>& fault) {
    if (!fault) return {.body = "ok\n"};
    return {.status = HttpStatus::Unavailable, .body = fmt::format("cannot trace: {}\n", printable(*fault))};
}

}  // namespace

std::vector<HttpRoute> Routes::read_only() { return readers(false); }

std::vector<HttpRoute> Routes::privileged() {
    std::vector<HttpRoute> routes = readers(true);
    routes.push_back({fmt::format("{}*", kTraces), {"POST", "DELETE"}, [this](const HttpRequest& request) {
                          return control(request);
                      }});
    return routes;
}

std::vector<HttpRoute> Routes::readers(bool on_socket) {
    const auto metrics = [this] {
        return HttpResponse{.body = collector_.collect().text(),
                            .content_type = "text/plain; version=0.0.4; charset=utf-8"};
    };
    const auto index = [on_socket] {
        return HttpResponse{.body = fmt::format("{}{}", kIndex, on_socket ? kControlIndex : "")};
    };
    HttpRoute whole = reader("/snapshot", [this, on_socket] { return snapshot(on_socket); });
    whole.for_scrapers = false;
    return {
        reader("/", index),
        reader("/metrics", metrics),
        reader("/healthz", [this] { return health(tracer_.fault()); }),
        reader("/debug/pprof/heap", [this] { return profile(Metric::Live); }),
        reader("/debug/pprof/allocs", [this] { return profile(Metric::Allocated); }),
        whole,
    };
}

HttpResponse Routes::profile(Metric metric) {
    const Instant deadline = now() + kMaxNamingForSnapshots;
    const std::scoped_lock lock(whole_snapshot_);
    Snapshot all = tracer_.snapshot({.timelines = false, .naming = naming_until(deadline)});
    // What a finished trace allocated still counts. What it held when it ended is not in use now.
    for (Process& process : all.processes) {
        if (!process.heap || (process.state == ProcessState::Running && process.tracing)) continue;
        for (Site& site : process.heap->sites) site.live_blocks = site.live_bytes = 0;
    }
    return {.body = to_pprof(all, metric), .content_type = "application/octet-stream"};
}

HttpResponse Routes::snapshot(bool command_lines) {
    const Instant deadline = now() + kMaxNamingForSnapshots;
    const std::scoped_lock lock(whole_snapshot_);
    Snapshot all = tracer_.snapshot({.naming = naming_until(deadline)});
    if (!command_lines) {
        for (Process& process : all.processes) process.cmdline.reset();
    }
    return {.body = to_json(all), .content_type = "application/json"};
}

HttpResponse Routes::control(const HttpRequest& request) {
    const std::string_view digits = std::string_view(request.path).substr(kTraces.size());
    std::int32_t pid = 0;
    const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), pid);
    if (problem != std::errc{} || end != digits.end() || pid <= 0) {
        return {.status = HttpStatus::BadRequest, .body = "give a process id, as in /traces/1234\n"};
    }
    try {
        if (request.method == "DELETE") {
            tracer_.stop_trace(Pid{pid});
            return {.body = fmt::format("stopped tracing {}\n", pid)};
        }
        collector_.collect();  // a new trace replaces the figures of an earlier one
        tracer_.start_trace(Pid{pid});
        return {.body = fmt::format("tracing {}\n", pid)};
    } catch (const Error& error) {
        return {.status = HttpStatus::Conflict, .body = printable(error.what()) + "\n"};
    }
}

}  // namespace heaptap
