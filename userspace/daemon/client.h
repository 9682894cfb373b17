#pragma once

#include <string>

#include "daemon/http/fetch.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Whether `text` starts with a scheme, such as `http://`.
bool is_url(std::string_view text);

/// Talks to `heaptap daemon`. Each call makes its own connection, so a client is thread-safe and survives a restart of
/// the daemon. Calls give up after 30 s, and throw an Error that suggests a remedy.
class DaemonClient {
  public:
    /// `HOST:PORT`, a URL with or without the snapshot's path, or the path of the control socket. Throws UsageError;
    /// does not connect yet.
    explicit DaemonClient(std::string address);

    /// Over TCP, the snapshot has no command lines.
    [[nodiscard]] Snapshot snapshot() const;

    /// Only the control socket starts and stops traces and explanations.
    [[nodiscard]] bool can_control() const { return std::holds_alternative<std::string>(server_); }
    void start_trace(Pid pid) const;
    void stop_trace(Pid pid) const;
    void explain(Pid pid) const;

  private:
    void control(const char* method, std::string_view route, Pid pid) const;
    std::string request(const char* method, const std::string& path) const;

    std::string address_;
    HttpServerAddress server_;
    std::string snapshot_path_ = "/snapshot";
};

}  // namespace heaptap
