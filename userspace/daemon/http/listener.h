#pragma once

#include <sys/types.h>

#include <string>

#include "base/fd.h"
#include "daemon/http/address.h"

namespace heaptap {

/// A listening socket that never blocks. The constructors throw Error.
class Listener {
  public:
    /// Port 0 takes any free one.
    explicit Listener(TcpAddress address);
    /// A Unix socket that only its owner can use. It replaces one on which nobody listens, and is removed at the end.
    explicit Listener(std::string path);
    Listener(const Listener&) = delete;
    Listener& operator=(const Listener&) = delete;
    ~Listener() { remove_file(); }

    [[nodiscard]] int fd() const { return socket_.get(); }
    /// `HOST:PORT` as bound, or the path.
    [[nodiscard]] const std::string& address() const { return address_; }
    [[nodiscard]] bool is_unix() const { return is_unix_; }
    /// A Unix socket admits only root and the daemon's own user, whatever its file mode.
    [[nodiscard]] bool admits(int connection) const;
    /// Removes the file of a Unix socket before the destructor would.
    void remove_file() const;

  private:
    Fd socket_;
    std::string address_;
    bool is_unix_ = false;
    Fd file_;  // the Unix socket's file, to tell it from a later one at the same path
};

/// Whether a connection was made to a loopback address.
bool reached_loopback(int connection);

}  // namespace heaptap
