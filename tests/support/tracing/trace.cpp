#include "support/tracing/trace.h"

#include <gtest/gtest.h>

#include <csignal>
#include <nlohmann/json.hpp>

#include "base/error.h"
#include "snapshot/snapshot_json.h"

namespace heaptap::test {
namespace {

std::string snapshot_in(const TemporaryFolder& folder) { return folder / "snapshot.json"; }

Arguments heaptap(const std::string& subcommand, const TemporaryFolder& folder, const Arguments& options) {
    return joined({heaptap_path(), subcommand, "--output", snapshot_in(folder)}, options);
}

/// Reads the file as it was written, because load_snapshot would mend wrong totals.
void expect_totals_are_sums(const std::string& path) {
    const auto snapshot = nlohmann::json::parse(read_text(path));
    for (const auto& process : snapshot.at("processes")) {
        const auto& heap = process.at("heap");
        if (heap.is_null()) continue;
        const auto expect_sum = [&](const char* total, const char* part) {
            std::uint64_t sum = 0;
            for (const auto& site : heap.at("sites")) sum += site.at(part).get<std::uint64_t>();
            EXPECT_EQ(heap.at(total).get<std::uint64_t>(), sum) << total << " of " << process.at("comm");
        };
        for (const char* field : {"allocations", "allocated_bytes", "live_blocks", "live_bytes"})
            expect_sum(field, field);
        if (!heap.at("peak_bytes").is_null()) expect_sum("peak_bytes", "bytes_at_peak");
    }
}

Traced collect(const Outcome& outcome, const TemporaryFolder& folder) {
    if (!std::filesystem::exists(snapshot_in(folder))) {
        throw Error("heaptap ended with status {} and saved nothing. Its errors:\n{}", outcome.status, outcome.err);
    }
    expect_totals_are_sums(snapshot_in(folder));
    return {outcome, load_snapshot(snapshot_in(folder))};
}

}  // namespace

Arguments joined(Arguments first, const Arguments& second) {
    first.insert(first.end(), second.begin(), second.end());
    return first;
}

Traced trace(const Arguments& options, const Arguments& command, const std::string& folder) {
    const TemporaryFolder output;
    return collect(run(joined(heaptap("run", output, joined(options, {"--"})), command), folder), output);
}

Traced trace_max_rss(const Arguments& command) {
    const TemporaryFolder output;
    return collect(run(joined(heaptap("maxrss", output, {"--"}), command)), output);
}

Attached::Attached(const Arguments& options) : tracer_(heaptap("attach", folder_, options)) {
    tracer_.wait_for_err("heaptap: tracing");
}

Attached::Attached(const Child& target, const Arguments& options)
    : Attached(joined({"-p", target.pid_text()}, options)) {}

Traced Attached::stop() {
    tracer_.signal(SIGINT);
    return finish();
}

Traced Attached::finish() { return collect(tracer_.finish(), folder_); }

}  // namespace heaptap::test
