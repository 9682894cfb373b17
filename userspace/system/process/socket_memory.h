#pragma once

#include <cstdint>
#include <set>

#include "base/ids.h"

namespace heaptap {

struct SocketMemory {
    std::uint64_t count = 0;  // of the sockets that have any
    std::uint64_t bytes = 0;
    bool is_whole = true;
};

/// What is queued in the TCP, UDP and Unix sockets that have these inodes, in the network namespace of `thread`. It
/// asks sock_diag, which touches no descriptor. Another namespace than heaptap's needs CAP_SYS_ADMIN.
SocketMemory read_socket_memory(Pid thread, const std::set<std::uint64_t>& inodes);

}  // namespace heaptap
