#include "daemon/http/host_check.h"

#include <arpa/inet.h>
#include <sys/utsname.h>

#include <algorithm>

#include "base/text.h"

namespace heaptap {
namespace {

/// Without the port and any trailing dot, in lower case.
std::string bare_host_name(std::string_view host) {
    host = host.substr(0, host.find(':'));
    if (host.ends_with('.')) host.remove_suffix(1);
    return lower_case(host);
}

/// Nobody on the internet can decide what such a name resolves to.
bool is_outside_public_dns(const std::string& name) {
    in_addr address{};
    if (name.find('.') == std::string::npos || inet_pton(AF_INET, name.c_str(), &address) == 1) return true;
    for (const std::string_view ending : {".localhost", ".localdomain", ".local", ".internal", ".home.arpa", ".svc"}) {
        if (name.ends_with(ending)) return true;
    }
    return false;
}

}  // namespace

HostCheck::HostCheck(const std::vector<std::string>& names) {
    for (const std::string& name : names) names_.push_back(bare_host_name(name));
    utsname machine{};
    uname(&machine);
    names_.push_back(bare_host_name(machine.nodename));
}

bool HostCheck::trusts(const std::string& host) const {
    const std::string name = bare_host_name(host);
    const auto matches = [&](const std::string& trusted) { return trusted == name || trusted == "*"; };
    return host.starts_with('[') || is_outside_public_dns(name) || std::ranges::any_of(names_, matches);
}

bool HostCheck::admits(const HttpSender& sender, bool route_is_for_scrapers) const {
    if (trusts(sender.host)) return true;
    if (sender.browser) return false;
    // A public name seldom resolves to loopback, so there also refuse a client that may be a disguised browser.
    return !sender.on_loopback || (!sender.keep_alive && (route_is_for_scrapers || sender.proxied));
}

}  // namespace heaptap
