// The memory that a process keeps alive outside its RSS.
#pragma once

#include <string>
#include <vector>

#include "base/ids.h"
#include "system/process/mmap_lock.h"

namespace heaptap {

struct Holding {
    enum class What : std::uint8_t { SharedMemory, Pipes, Sockets, Descriptors, PageTables };

    What what{};
    std::string name;  // for shared memory: the path that a mapping of it shows
    std::uint64_t count = 0;
    std::uint64_t bytes = 0;
    std::uint64_t unmeasured = 0;  // pipes or sockets whose size could not be read
};

/// Returns at most a few hundred. It opens none of the process's files, and blocks on no file system.
std::vector<Holding> read_holdings(Pid thread, LockMeter& meter);

/// Replaces each number with `N`, so that numbered files share a name such as `/dev/shm/frame-N`.
std::string series_name(std::string_view path);

}  // namespace heaptap
