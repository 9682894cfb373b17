#include "trace/kernel/link_keeper.h"

#include <utility>

#include "base/error.h"
#include "base/wakeup.h"
#include "trace/kernel/keeper_protocol.h"

namespace heaptap {

LinkKeeper::LinkKeeper() try : process_(kLinkKeeperName) {
} catch (const Error& error) {
    throw Error("cannot start the link keeper from /proc/self/exe: {}", error.what());
}

LinkKeeper::~LinkKeeper() {
    process_.hang_up();
    if (!process_.await_end(abandoned_link_ ? std::chrono::seconds(1) : kForever)) process_.kill();
}

bool LinkKeeper::send(const KeeperRequest& request, const Attachments& attachments) {
    return send_packet(process_.socket(), wire::encode(request), attachments, WhenFull::Wait);
}

int LinkKeeper::link(LinkSet set, const LinkTarget& target, std::span<const ProbeSite> sites) {
    if (sites.size() > kMaxSitesPerLink) return E2BIG;
    const std::scoped_lock lock(linking_);
    const KeeperRequest request{.action = KeeperRequest::Action::Link,
                                .kind = target.kind,
                                .set = set,
                                .serial = ++serial_,
                                .pid = target.pid,
                                .sites = {sites.begin(), sites.end()}};
    if (wait_readable({cancelled_.fd()}, Duration::zero())) return ECANCELED;
    if (!send(request, {{Slot::Program, target.program}, {Slot::File, target.file}})) return EPIPE;

    // Linking can stall: the kernel reads the probed file, and takes the mmap lock of every process that maps it.
    const Instant deadline = now() + std::chrono::seconds(20);
    const int socket = process_.socket();
    while (wait_readable({socket, cancelled_.fd()}, deadline - now()) && wait_readable({socket}, Duration::zero())) {
        const std::optional<KeeperAnswer> answer = receive<KeeperAnswer>(socket);
        if (!answer) return EPIPE;
        if (answer->serial == request.serial) return answer->error;
    }
    abandoned_link_ = true;
    return now() < deadline ? ECANCELED : ETIMEDOUT;
}

void LinkKeeper::unlink(LinkSet set) { send({.action = KeeperRequest::Action::Unlink, .set = set}); }

void LinkKeeper::heartbeat(Duration patience) {
    if (std::exchange(patience_, patience) == Duration::zero() && patience == Duration::zero()) return;
    send({.patience_ms = static_cast<int>(patience / std::chrono::milliseconds(1))});
}

}  // namespace heaptap
