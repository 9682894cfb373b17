#pragma once

#include "daemon/client.h"
#include "support/child.h"
#include "support/daemon/http.h"
#include "support/daemon/scrape.h"
#include "support/paths.h"

namespace heaptap::test {

/// `heaptap daemon` on a free port and a socket of its own, from the moment that it is ready. Outside a guest,
/// `options` must select by pid or by a unique name.
class RunningDaemon {
  public:
    explicit RunningDaemon(const Arguments& options, const Arguments& launcher = {});

    Child& process() { return process_; }
    [[nodiscard]] const std::string& address() const { return address_; }
    [[nodiscard]] std::string socket() const { return folder_ / "control.sock"; }
    [[nodiscard]] DaemonClient control() const { return DaemonClient(socket()); }

    /// Once no name is still being looked up.
    [[nodiscard]] Snapshot snapshot() const;
    /// Once the frames seen so far have their names, for which a scrape alone would not wait.
    [[nodiscard]] Scrape scrape() const;
    /// The first scrape that has such a series. Throws if patience runs out.
    Scrape await_series(const std::string& metric, const LabelSet& labels) const;  // NOLINT(modernize-use-nodiscard)
    /// Has a daemon_service allocate in `churn` until the daemon counts that for the group with these labels.
    void await_probes(Child& service, LabelSet labels) const;

  private:
    TemporaryFolder folder_;
    Child process_;
    std::string address_;
};

/// A link to a test program under a name that no other process has, and which becomes its comm.
class UniqueProgram {
  public:
    explicit UniqueProgram(std::string_view program = "daemon_service");

    [[nodiscard]] const std::string& comm() const { return comm_; }
    [[nodiscard]] std::string path() const { return folder_ / comm_; }

  private:
    TemporaryFolder folder_;
    std::string comm_;
};

/// What stands between the first `before` and the next of the letters in `stops`. Throws if there is no `before`.
std::string word_after(const std::string& text, std::string_view before, std::string_view stops = " ;\n");

}  // namespace heaptap::test
