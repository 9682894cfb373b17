#pragma once

#include <gmock/gmock.h>

#include <csignal>
#include <filesystem>
#include <sstream>

#include "snapshot/snapshot_json.h"
#include "support/guest.h"
#include "support/tracing/queries.h"
#include "support/tracing/trace.h"

namespace heaptap::test {

constexpr Bytes kMib = 1 << 20;

/// tests/programs/tracing/puppet.c, once it is listening.
class Puppet : public Child {
  public:
    explicit Puppet(const Arguments& command = {program_path("puppet")}) : Child(command) { ask("ping"); }

    /// Whether it would take a trap in malloc.
    bool probed() { return ask("probed") == "1"; }
};

/// `heaptap run` with a variable in its environment.
inline Snapshot trace_with(const std::string& setting, const Arguments& command) {
    const TemporaryFolder folder;
    const Outcome outcome = run(joined({"env", setting, heaptap_path(), "run", "-o", folder / "out", "--"}, command));
    EXPECT_EQ(outcome.status, 0) << outcome.err;
    return load_snapshot(folder / "out");
}

/// Without them each probe is a perf event, which takes tens of milliseconds to remove, and ends with its thread.
inline bool kernel_has_multi_links() {
    return read_text("/sys/kernel/btf/vmlinux").find("BPF_TRACE_UPROBE_MULTI") != std::string::npos;
}

inline std::uint64_t lost_to(const Snapshot& snapshot, std::string_view reason) {
    return std::ranges::find(snapshot.lost_events, reason, &LostEvents::reason)->count;
}

inline std::string children_of(const Child& parent) {
    return read_text("/proc/" + parent.pid_text() + "/task/" + parent.pid_text() + "/children");
}

/// The process that holds the probes of a running heaptap.
inline pid_t keeper_of(const Child& tracer) {
    std::istringstream children(children_of(tracer));
    for (std::string child; children >> child;) {
        if (read_text("/proc/" + child + "/comm") == "heaptap-keeper\n") return std::stoi(child);
    }
    throw std::runtime_error("heaptap has no keeper");
}

}  // namespace heaptap::test
