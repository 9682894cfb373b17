// The messages between heaptap and its link keeper, one to a packet.
#pragma once

#include <cstdint>
#include <vector>

#include "base/ids.h"
#include "trace/kernel/uprobe_link.h"

namespace heaptap {

constexpr std::size_t kMaxSitesPerLink = 512;

struct KeeperRequest {
    enum class Action : std::uint8_t {
        Link,       // comes with the program and the file, and is answered when it is done
        Unlink,     // closes all links of the set, including one that is being placed
        Heartbeat,  // promises another request within `patience_ms`; 0 withdraws the promise
    };

    Action action = Action::Heartbeat;
    LinkKind kind = LinkKind::Multi;
    LinkSet set{};
    std::uint32_t serial = 0;
    Pid pid{};
    int patience_ms = 0;
    std::vector<ProbeSite> sites;
};

struct KeeperAnswer {
    std::uint32_t serial = 0;
    int error = 0;
};

}  // namespace heaptap
