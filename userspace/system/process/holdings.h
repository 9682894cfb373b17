// The memory that a process keeps alive outside its RSS.
#pragma once

#include <string>
#include <vector>

#include "base/ids.h"

namespace heaptap {

struct Holding {
    enum class What : std::uint8_t { SharedMemory, Pipes, Sockets, Descriptors, PageTables };

    What what{};
    std::string name;  // of shared memory, as a mapping of it is named
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t unmeasured = 0;  // pipes or sockets that the kernel would not tell of
};

/// At most a few hundred. It opens none of the process's files, and waits for no
/// file system.
std::vector<Holding> read_holdings(Pid thread);

/// The same for all the numbered files of one series, such as `/dev/shm/frame-N`.
std::string series_name(std::string_view path);

}  // namespace heaptap
