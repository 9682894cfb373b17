#pragma once

#include <gmock/gmock.h>

#include "support/daemon/running_daemon.h"
#include "support/tracing/trace.h"

namespace heaptap::test {

/// A daemon_service, and a daemon that has selected it by its name.
class TracedService {
  public:
    explicit TracedService(const Arguments& options = {"--exact"})
        : service({program.path(), "--password=hunter2"}), daemon(joined({"--comm", program.comm()}, options)) {
        daemon.await_probes(service, {});
    }

    void have(std::string_view command) { ASSERT_EQ(service.ask(command), "done"); }
    [[nodiscard]] Pid pid() const { return Pid{service.pid()}; }

    UniqueProgram program;
    Child service;
    RunningDaemon daemon;
};

inline LabelSet leak_site() { return {{"function", "remember_session"}}; }

}  // namespace heaptap::test
