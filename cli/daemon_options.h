#pragma once

#include "cli/selector_flags.h"
#include "cli/tracing_options.h"
#include "daemon/config_file.h"
#include "daemon/http/address.h"
#include "daemon/metrics/limits.h"
#include "explain/investigation.h"

namespace heaptap::cli {

struct DaemonOptions {
    TracerConfig tracer;
    InvestigationOptions investigation;
    std::optional<TcpAddress> listen;
    std::optional<std::string> socket;
    std::vector<std::string> host_names;
    MetricLimits limits;
    std::optional<Duration> duration;
    std::optional<std::string> output;
};

/// The flags of `daemon`. Each long name is also a key of the config file.
class DaemonFlags {
  public:
    explicit DaemonFlags(CLI::App& command);
    DaemonFlags(const DaemonFlags&) = delete;
    DaemonFlags& operator=(const DaemonFlags&) = delete;

    /// Once the command line is parsed, adds what the config file says and the flags do not. Throws UsageError.
    DaemonOptions resolve();

  private:
    static void check(const std::vector<Setting>& settings);
    [[nodiscard]] bool overrides(const Setting& setting) const;
    void apply(const Setting& setting);
    [[nodiscard]] DaemonOptions options() const;

    CLI::App& command_;
    SelectorFlags selectors_;
    TracingFlags tracing_;
    std::string listen_{kDefaultListenAddress};
    std::string socket_{kDefaultSocketPath};
    std::string config_;
    std::vector<std::string> host_names_;
    std::vector<std::string> skip_frames_;
    bool auto_trace_ = false;
    MetricLimits limits_;
};

}  // namespace heaptap::cli
