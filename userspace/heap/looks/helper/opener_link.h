#pragma once

#include <map>
#include <mutex>

#include "heap/looks/helper/copy_lanes.h"
#include "heap/looks/messages.h"

namespace heaptap::looks {

/// The walker's side of its socket to the opener. Thread-safe.
class OpenerLink {
  public:
    static constexpr std::size_t kMaxOpenPrograms = 256;

    OpenerLink(int socket, CopyLanes& lanes) : socket_(socket), lanes_(lanes) {}

    /// The caller owns the returned descriptor.
    Fd ask(const Need& need);
    /// This object owns the returned descriptor. -1 if the file cannot be had.
    int program_file(const Mapping& mapping, Need::What what);
    CopyLanes& lanes() { return lanes_; }

  private:
    int socket_;
    CopyLanes& lanes_;
    std::recursive_mutex mutex_;
    std::map<std::pair<std::uint64_t, std::string>, Fd> programs_;  // by inode and path
    std::size_t open_programs_ = 0;
};

}  // namespace heaptap::looks
