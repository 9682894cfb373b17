#include "support/tracing/trace.h"

#include <gtest/gtest.h>

#include <csignal>

#include "base/error.h"
#include "export/snapshot_json.h"
#include "support/tracing/queries.h"

namespace heaptap::test {
namespace {

std::string snapshot_in(const TemporaryFolder& folder) { return folder / "snapshot.json"; }

Arguments heaptap(const std::string& subcommand, const TemporaryFolder& folder, const Arguments& options) {
    return joined({heaptap_path(), subcommand, "--output", snapshot_in(folder)}, options);
}

void expect_totals_are_sums(const Process& process) {
    if (!process.heap) return;
    const Heap& heap = *process.heap;
    Counts sum;
    Bytes shares_of_peak = 0;
    for (const Site& site : heap.sites) {
        sum += counts_of(site);
        shares_of_peak += site.bytes_at_peak.value_or(0);
    }
    EXPECT_EQ(counts_of(heap), sum) << process.comm << ": the totals are not the sums over the sites";
    EXPECT_EQ(heap.peak_bytes.value_or(shares_of_peak), shares_of_peak) << process.comm;
}

Traced collect(const Outcome& outcome, const TemporaryFolder& folder) {
    if (!std::filesystem::exists(snapshot_in(folder))) {
        throw Error("heaptap ended with status {} and saved nothing. Its errors:\n{}", outcome.status, outcome.err);
    }
    Traced traced{outcome, load_snapshot(snapshot_in(folder))};
    for (const Process& process : traced.snapshot.processes) expect_totals_are_sums(process);
    return traced;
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
