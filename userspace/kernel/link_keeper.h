// Uprobe links live in a small process of their own, so that they can be closed when heaptap cannot close them.
//
// The keeper closes everything when heaptap dies, or misses a promised heartbeat. In case it is frozen as well, a
// kernel timer kills it a little later, which closes the links too.
#pragma once

#include <span>
#include <string_view>

#include "base/clock.h"
#include "base/fd.h"
#include "kernel/uprobe_link.h"

namespace heaptap {

struct KeeperRequest;

/// A program that makes a LinkKeeper must call serve_as_link_keeper when it is started under this name.
constexpr std::string_view kLinkKeeperName = "heaptap-keeper";
int serve_as_link_keeper();

/// Not thread-safe.
class LinkKeeper {
  public:
    LinkKeeper();
    LinkKeeper(const LinkKeeper&) = delete;
    LinkKeeper& operator=(const LinkKeeper&) = delete;
    /// Returns once every probe is gone.
    ~LinkKeeper();

    /// Returns an errno, or 0.
    int link(TraceId trace, const LinkTarget& target, std::span<const ProbeSite> sites);
    /// Returns at once; the traps stop shortly after.
    void unlink(TraceId trace);
    void heartbeat(Duration patience);

    /// If false, every link is gone.
    [[nodiscard]] bool alive() const;
    [[nodiscard]] Pid pid() const { return pid_; }

  private:
    bool send(const KeeperRequest& request, std::span<const int> descriptors = {});

    Fd socket_;
    Duration patience_{};
    Pid pid_{};
};

}  // namespace heaptap
