#include "system/process/socket_memory.h"

#include <fcntl.h>
#include <linux/inet_diag.h>
#include <linux/rtnetlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sched.h>

#include <cstring>
#include <filesystem>
#include <future>

#include "system/process/proc_files.h"

namespace heaptap {
namespace {

/// A socket stays in the namespace in which it was made, so only a temporary thread needs to enter it.
Fd open_diagnostics(Pid thread) {
    return std::async(std::launch::async,
                      [thread] {
                          const Fd space(open(proc_path(thread, "ns/net").c_str(), O_RDONLY | O_CLOEXEC));
                          std::error_code ended;
                          if (!std::filesystem::equivalent(proc_path(thread, "ns/net"), "/proc/self/ns/net", ended) &&
                              setns(space.get(), CLONE_NEWNET) != 0)
                              return Fd();
                          return Fd(socket(AF_NETLINK, SOCK_DGRAM | SOCK_CLOEXEC, NETLINK_SOCK_DIAG));
                      })
        .get();
}

std::uint64_t queued_bytes(const rtattr* attribute, int length, unsigned type) {
    for (; RTA_OK(attribute, length); attribute = RTA_NEXT(attribute, length)) {
        std::array<std::uint32_t, SK_MEMINFO_WMEM_QUEUED + 1> memory{};
        if (attribute->rta_type != type || RTA_PAYLOAD(attribute) < sizeof memory) continue;
        std::memcpy(memory.data(), RTA_DATA(attribute), sizeof memory);
        return std::uint64_t{memory[SK_MEMINFO_RMEM_ALLOC]} +
               std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
    }
    return 0;
}

/// Calls `visit` with each socket's record and the bytes that it has queued. Returns whether the kernel answered.
template <typename Record, typename Request, typename Visit>
bool dump_sockets(int diagnostics, const Request& request, unsigned memory_attribute, const Visit& visit) {
    const struct {
        nlmsghdr header;
        Request body;
    } message{{.nlmsg_len = NLMSG_LENGTH(sizeof request),
               .nlmsg_type = SOCK_DIAG_BY_FAMILY,
               .nlmsg_flags = NLM_F_REQUEST | NLM_F_DUMP},
              request};
    if (send(diagnostics, &message, sizeof message, 0) < 0) return false;
    std::vector<nlmsghdr> buffer(2048);
    for (ssize_t left = 0; (left = recv(diagnostics, buffer.data(), buffer.size() * sizeof(nlmsghdr), 0)) > 0;) {
        for (const nlmsghdr* reply = buffer.data(); NLMSG_OK(reply, left); reply = NLMSG_NEXT(reply, left)) {
            // NLMSG_DONE and NLMSG_ERROR both begin with an errno.
            if (reply->nlmsg_type != SOCK_DIAG_BY_FAMILY) return *static_cast<const int*>(NLMSG_DATA(reply)) == 0;
            const auto* record = static_cast<const Record*>(NLMSG_DATA(reply));
            visit(*record,
                  queued_bytes(reinterpret_cast<const rtattr*>(record + 1),
                               static_cast<int>(reply->nlmsg_len - NLMSG_LENGTH(sizeof *record)), memory_attribute));
        }
    }
    return false;
}

}  // namespace

SocketMemory read_socket_memory(Pid thread, const std::set<std::uint64_t>& inodes) {
    SocketMemory sum;
    if (inodes.empty()) return sum;
    const Fd diagnostics = open_diagnostics(thread);
    const auto add = [&](std::uint64_t inode, std::uint64_t bytes) {
        if (bytes != 0 && inodes.contains(inode)) sum = {sum.count + 1, sum.bytes + bytes, sum.is_whole};
    };
    for (const std::uint8_t family : {AF_INET, AF_INET6}) {
        for (const std::uint8_t protocol : {IPPROTO_TCP, IPPROTO_UDP}) {
            const inet_diag_req_v2 request{.sdiag_family = family,
                                           .sdiag_protocol = protocol,
                                           .idiag_ext = 1U << (INET_DIAG_SKMEMINFO - 1),
                                           .idiag_states = ~(1U << TCP_TIME_WAIT)};
            const bool answered = dump_sockets<inet_diag_msg>(
                diagnostics.get(), request, INET_DIAG_SKMEMINFO,
                [&](const inet_diag_msg& socket, std::uint64_t bytes) { add(socket.idiag_inode, bytes); });
            if (!answered && family == AF_INET) sum.is_whole = false;  // a kernel may have no IPv6 at all
        }
    }
    const unix_diag_req request{.sdiag_family = AF_UNIX, .udiag_states = ~0U, .udiag_show = UDIAG_SHOW_MEMINFO};
    const bool answered = dump_sockets<unix_diag_msg>(
        diagnostics.get(), request, UNIX_DIAG_MEMINFO,
        [&](const unix_diag_msg& socket, std::uint64_t bytes) { add(socket.udiag_ino, bytes); });
    sum.is_whole = sum.is_whole && answered;
    return sum;
}

}  // namespace heaptap
