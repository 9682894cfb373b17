#include "support/daemon/running_daemon.h"

#include <random>

#include "base/error.h"
#include "trace/frames/frame_namer.h"

namespace heaptap::test {
namespace {

Arguments command_line(Arguments words, const std::string& socket, const Arguments& options) {
    words.insert(words.end(), {heaptap_path(), "daemon", "--listen", "127.0.0.1:0", "--socket", socket});
    words.insert(words.end(), options.begin(), options.end());
    return words;
}

}  // namespace

RunningDaemon::RunningDaemon(const Arguments& options, const Arguments& launcher)
    : process_(command_line(launcher, socket(), options)) {
    process_.wait_for_err("heaptap: tracing");
    address_ = word_after(process_.err(), "http://");
}

Snapshot RunningDaemon::snapshot() const {
    Snapshot latest;
    const auto is_named = [](const Process& process) {
        return std::ranges::count(process.notes, kNamesPendingNote) == 0;
    };
    if (!eventually([&] { return std::ranges::all_of((latest = control().snapshot()).processes, is_named); }))
        throw Error("the daemon never finished looking up names");
    return latest;
}

Scrape RunningDaemon::scrape() const {
    static_cast<void>(snapshot());
    return Scrape(get(address_, "/metrics"));
}

Scrape RunningDaemon::await_series(const std::string& metric, const LabelSet& labels) const {
    Scrape latest;
    if (!eventually([&] { return !(latest = scrape()).find(metric, labels).empty(); })) {
        throw Error("no such series of {} came. The last scrape:\n{}", metric, get(address_, "/metrics"));
    }
    return latest;
}

void RunningDaemon::await_probes(Child& service, LabelSet labels) const {
    labels["function"] = "churn";
    const auto counted = [&] { return scrape().sum("heaptap_callsite_allocations_total", labels); };
    const double before = counted();
    if (!eventually([&] { return service.ask("churn 1 1000000") == "done" && counted() > before; })) {
        throw Error("the service was never traced. The last snapshot:\n{}", get(address_, "/snapshot"));
    }
}

UniqueProgram::UniqueProgram(std::string_view program) : comm_(fmt::format("svc{:08x}", std::random_device()())) {
    std::filesystem::create_symlink(program_path(program), path());
}

std::string word_after(const std::string& text, std::string_view before, std::string_view stops) {
    const std::size_t found = text.find(before);
    if (found == std::string::npos) throw Error("there is no '{}' in:\n{}", before, text);
    const std::size_t start = found + before.size();
    return text.substr(start, text.find_first_of(stops, start) - start);
}

}  // namespace heaptap::test
