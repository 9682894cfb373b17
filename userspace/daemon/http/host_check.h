#pragma once

#include <string>
#include <vector>

namespace heaptap {

/// What a request's headers and its connection say about who sent it.
struct HttpSender {
    std::string host;          // the Host header
    bool on_loopback = false;  // the address that it reached
    bool browser = false;      // has a header that only browsers send
    bool keep_alive = false;   // every browser says so, and no script can stop it; Go's client and curl do not
    bool proxied = false;
};

/// Guards against DNS rebinding, by which a web page has its own name resolve to this host, and then reads the port
/// through its visitor's browser. The Host header gives that name away.
class HostCheck {
  public:
    /// `names` are trusted, besides this machine's own. `*` trusts all.
    explicit HostCheck(const std::vector<std::string>& names);

    [[nodiscard]] bool admits(const HttpSender& sender, bool route_is_for_scrapers) const;

  private:
    [[nodiscard]] bool trusts(const std::string& host) const;

    std::vector<std::string> names_;
};

}  // namespace heaptap
