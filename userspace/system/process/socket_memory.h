#pragma once

#include <cstdint>
#include <set>

#include "base/ids.h"

namespace heaptap {

struct SocketMemory {
    std::uint64_t count = 0;  // sockets with queued data
    std::uint64_t bytes = 0;
    bool is_whole = true;
};

/// The memory queued in the TCP, UDP and Unix sockets with these inodes, in the network namespace of `thread`. It uses
/// sock_diag, which touches none of their descriptors. Entering another namespace needs CAP_SYS_ADMIN.
SocketMemory read_socket_memory(Pid thread, const std::set<std::uint64_t>& inodes);

}  // namespace heaptap
