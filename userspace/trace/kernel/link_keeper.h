// Uprobe links live in a small process of their own, so that they can be closed when heaptap cannot close them.
//
// The keeper closes everything when heaptap dies, or misses a promised heartbeat. In case it is frozen as well, a
// kernel timer kills it a little later, which closes the links too.
#pragma once

#include <atomic>
#include <mutex>
#include <span>
#include <string_view>

#include "base/clock.h"
#include "base/fd.h"
#include "base/wakeup.h"
#include "system/helper/channel.h"
#include "system/helper/helper_process.h"
#include "trace/kernel/uprobe_link.h"

namespace heaptap {

struct KeeperRequest;

/// A program that makes a LinkKeeper must call serve_as_link_keeper when it is started under this name.
constexpr std::string_view kLinkKeeperName = "heaptap-keeper";
int serve_as_link_keeper();

/// Thread-safe, except that only one thread at a time may call `heartbeat`.
class LinkKeeper {
  public:
    LinkKeeper();
    LinkKeeper(const LinkKeeper&) = delete;
    LinkKeeper& operator=(const LinkKeeper&) = delete;
    /// Returns once every probe is gone, unless the keeper is stuck in placing one.
    ~LinkKeeper();

    /// Returns an errno, or 0. EPIPE says that the keeper is gone.
    int link(LinkSet set, const LinkTarget& target, std::span<const ProbeSite> sites);
    /// Returns at once; the traps stop shortly after.
    void unlink(LinkSet set);
    /// Makes current and future calls of `link` give up.
    void cancel() { cancelled_.ring(); }
    void heartbeat(Duration patience);

    /// If false, every link is gone.
    [[nodiscard]] bool alive() const { return process_.is_listening(); }

  private:
    bool send(const KeeperRequest& request, const Attachments& attachments = {});

    HelperProcess process_;
    Duration patience_{};
    std::mutex linking_;
    std::uint32_t serial_ = 0;
    std::atomic<bool> abandoned_link_ = false;
    Wakeup cancelled_;
};

}  // namespace heaptap
