// The messages between heaptap and its link keeper, one to a packet.
#pragma once

#include <array>
#include <cstdint>

#include "base/ids.h"
#include "kernel/uprobe_link.h"

namespace heaptap {

constexpr int kKeeperSocket = 3;  // the keeper's end
constexpr std::size_t kMaxSitesPerLink = 512;

struct KeeperRequest {
    enum class Action : std::uint8_t {
        Link,       // comes with the program and the file, and is answered with an errno
        Unlink,     // closes all links of the trace
        Heartbeat,  // promises another request within `patience_ms`; 0 withdraws the promise
    };

    Action action = Action::Heartbeat;
    LinkKind kind = LinkKind::Multi;
    TraceId trace{};
    Pid pid{};
    int patience_ms = 0;
    std::uint32_t site_count = 0;
    std::array<ProbeSite, kMaxSitesPerLink> sites;  // only `site_count` are sent
};

}  // namespace heaptap
