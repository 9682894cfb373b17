#pragma once

#include <string>
#include <vector>

namespace heaptap {

/// What a request's headers and its connection say about who sent it.
struct HttpSender {
    std::string host;          // the Host header
    bool on_loopback = false;  // it connected to a loopback address
    bool browser = false;      // has a header that only browsers send
    bool keep_alive = false;   // browsers always send it, and scripts cannot remove it; Go's client and curl do not
    bool proxied = false;
};

/// Guards against DNS rebinding, in which a web page makes its own name resolve to this host, and then reads the port
/// through its visitor's browser. The Host header still carries that name.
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
