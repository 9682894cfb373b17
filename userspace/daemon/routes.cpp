#include "daemon/routes.h"

#include <charconv>

#include "base/error.h"
#include "base/text.h"
#include "base/units.h"
#include "daemon/answers.h"
#include "daemon/naming.h"
#include "report/export/pprof.h"
#include "report/views/finding_sites.h"
#include "snapshot/snapshot_json.h"

namespace heaptap {
namespace {

constexpr std::string_view kIndex =
    R"(This is heaptap daemon. Give its address to `heaptap report` or `heaptap top --connect` to see what grows.

GET /metrics             for Prometheus
GET /healthz             ok, or why it cannot trace
GET /debug/pprof/heap    a pprof profile of the bytes in use
GET /debug/pprof/allocs  a pprof profile of the bytes allocated
GET /explain             the latest verdicts and findings, as JSON
GET /snapshot            everything, as JSON
)";
constexpr std::string_view kControlIndex = R"(POST /explain/PID        explains a process
POST /traces/PID         starts a trace
DELETE /traces/PID       stops it
)";

HttpRoute reader(std::string path, std::function<HttpResponse()> read) {
    return {std::move(path), {"GET", "HEAD"}, [read = std::move(read)](const HttpRequest&) { return read(); }};
}

/// For paths that are `prefix` and a pid.
HttpRoute order(const std::string& prefix, std::vector<std::string> methods,
                std::function<std::string(const HttpRequest&, Pid)> carry_out) {
    return {prefix + '*', std::move(methods),
            [prefix, carry_out = std::move(carry_out)](const HttpRequest& request) -> HttpResponse {
                const std::string_view digits = std::string_view(request.path).substr(prefix.size());
                std::int32_t pid = 0;
                const auto [end, problem] = std::from_chars(digits.begin(), digits.end(), pid);
                if (problem != std::errc{} || end != digits.end() || pid <= 0)
                    return {.status = HttpStatus::BadRequest,
                            .body = fmt::format("give a process id, as in {}1234\n", prefix)};
                try {
                    return {.body = carry_out(request, Pid{pid})};
                } catch (const Error& error) {
                    return {.status = HttpStatus::Conflict, .body = printable(error.what()) + "\n"};
                }
            }};
}

HttpResponse health(const std::optional<std::string>& fault) {
    if (!fault) return {.body = "ok\n"};
    return {.status = HttpStatus::Unavailable, .body = fmt::format("cannot trace: {}\n", printable(*fault))};
}

}  // namespace

std::vector<HttpRoute> Routes::read_only() { return readers(false); }

std::vector<HttpRoute> Routes::privileged() {
    std::vector<HttpRoute> routes = readers(true);
    routes.push_back(order("/traces/", {"POST", "DELETE"}, std::bind_front(&Routes::control_trace, this)));
    routes.push_back(order("/explain/", {"POST"}, std::bind_front(&Routes::request_explanation, this)));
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
    HttpRoute whole = reader("/snapshot", [this, on_socket] { return snapshot(on_socket, false); });
    HttpRoute findings = reader("/explain", [this, on_socket] { return snapshot(on_socket, true); });
    whole.for_scrapers = findings.for_scrapers = false;
    return {
        reader("/", index),
        reader("/metrics", metrics),
        reader("/healthz", [this] { return health(investigation_.tracer().fault()); }),
        reader("/debug/pprof/heap", [this] { return profile(Metric::Live); }),
        reader("/debug/pprof/allocs", [this] { return profile(Metric::Allocated); }),
        whole,
        findings,
    };
}

HttpResponse Routes::profile(Metric metric) {
    const Instant deadline = now() + kMaxNamingForSnapshots;
    const std::scoped_lock lock(whole_snapshot_);
    Snapshot all = answers_of(investigation_, {.timelines = false, .naming = naming_until(deadline)});
    // A finished trace keeps its allocation totals, but its blocks do not count as in use.
    for (Process& process : all.processes) {
        if (!process.heap || (process.state == ProcessState::Running && process.tracing)) continue;
        for (Site& site : process.heap->sites) site.live_blocks = site.live_bytes = 0;
    }
    return {.body = to_pprof(all, metric), .content_type = "application/octet-stream"};
}

HttpResponse Routes::snapshot(bool command_lines, bool only_findings) {
    const Instant deadline = now() + kMaxNamingForSnapshots;
    const std::scoped_lock lock(whole_snapshot_);
    Snapshot all = answers_of(investigation_, {.timelines = !only_findings, .naming = naming_until(deadline)});
    if (only_findings) all = only_explanations(std::move(all));
    if (!command_lines) {
        for (Process& process : all.processes) process.cmdline.reset();
    }
    return {.body = to_json(all), .content_type = "application/json"};
}

std::string Routes::control_trace(const HttpRequest& request, Pid pid) {
    if (request.method == "DELETE") {
        investigation_.tracer().stop_trace(pid);
        return fmt::format("stopped tracing {}\n", raw(pid));
    }
    collector_.collect();  // collect first, since a new trace replaces the figures of an earlier one
    investigation_.tracer().start_trace(pid);
    return fmt::format("tracing {}\n", raw(pid));
}

std::string Routes::request_explanation(const HttpRequest& /*request*/, Pid pid) {
    collector_.collect();  // as above
    investigation_.tracer().start_trace(pid, kRequestedExplanationTime);
    return fmt::format("explaining {} for {}; /explain has the findings\n", raw(pid),
                       format_duration(kRequestedExplanationTime));
}

}  // namespace heaptap
