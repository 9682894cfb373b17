#include "kernel/link_keeper.h"

#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include <algorithm>
#include <csignal>
#include <cstring>
#include <utility>

#include "base/error.h"
#include "base/wakeup.h"
#include "kernel/keeper_protocol.h"

namespace heaptap {

LinkKeeper::LinkKeeper() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data()) != 0) {
        throw Error("cannot make a socket for the link keeper: {}", errno_text());
    }
    socket_.reset(ends[0]);
    const Fd far_end(ends[1]);

    try {
        pid_ = spawn_helper(kLinkKeeperName, std::array{far_end.get()});
    } catch (const Error& error) {
        throw Error("cannot start the link keeper from /proc/self/exe: {}", error.what());
    }
}

LinkKeeper::~LinkKeeper() {
    socket_.reset();
    kill(raw(pid_), SIGCONT);  // a stopped keeper would never see the socket close
    const Fd process(abandoned_link_ ? static_cast<int>(syscall(SYS_pidfd_open, raw(pid_), 0)) : -1);
    if (process && !wait_readable({process.get()}, std::chrono::seconds(1))) kill(raw(pid_), SIGKILL);
    TEMP_FAILURE_RETRY(waitpid(raw(pid_), nullptr, process ? WNOHANG : 0));
}

bool LinkKeeper::send(const KeeperRequest& request, std::span<const int> descriptors) {
    iovec bytes{.iov_base = const_cast<KeeperRequest*>(&request),
                .iov_len = offsetof(KeeperRequest, sites) + request.site_count * sizeof(ProbeSite)};
    msghdr message{.msg_iov = &bytes, .msg_iovlen = 1};
    alignas(cmsghdr) std::array<char, CMSG_SPACE(2 * sizeof(int))> control{};
    if (!descriptors.empty()) {
        message.msg_control = control.data();
        message.msg_controllen = control.size();
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(descriptors.size_bytes());
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), descriptors.data(), descriptors.size_bytes());
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket_.get(), &message, MSG_NOSIGNAL)) > 0;
}

int LinkKeeper::link(LinkSet set, const LinkTarget& target, std::span<const ProbeSite> sites) {
    if (sites.size() > kMaxSitesPerLink) return E2BIG;
    const std::scoped_lock lock(linking_);
    KeeperRequest request{.action = KeeperRequest::Action::Link,
                          .kind = target.kind,
                          .set = set,
                          .serial = ++serial_,
                          .pid = target.pid,
                          .site_count = static_cast<std::uint32_t>(sites.size())};
    std::copy(sites.begin(), sites.end(), request.sites.begin());
    if (wait_readable({cancelled_.fd()}, Duration::zero())) return ECANCELED;
    if (!send(request, std::array{target.program, target.file})) return EPIPE;

    // The kernel reads the probed file, and takes the mmap lock of every process that maps it.
    const Instant deadline = now() + std::chrono::seconds(20);
    while (wait_readable({socket_.get(), cancelled_.fd()}, deadline - now())) {
        KeeperAnswer answer;
        const ssize_t size = recv(socket_.get(), &answer, sizeof answer, MSG_DONTWAIT);
        if (size < 0 && errno == EAGAIN) break;
        if (size <= 0) return EPIPE;
        if (answer.serial == request.serial) return answer.error;
    }
    abandoned_link_ = true;
    return now() < deadline ? ECANCELED : ETIMEDOUT;
}

void LinkKeeper::unlink(LinkSet set) { send({.action = KeeperRequest::Action::Unlink, .set = set}); }

void LinkKeeper::heartbeat(Duration patience) {
    if (std::exchange(patience_, patience) == Duration::zero() && patience == Duration::zero()) return;
    send({.patience_ms = static_cast<int>(patience / std::chrono::milliseconds(1))});
}

bool LinkKeeper::alive() const {
    pollfd hangup{.fd = socket_.get()};
    return poll(&hangup, 1, 0) <= 0;
}

}  // namespace heaptap
