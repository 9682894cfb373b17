#include "inspector/packet.h"

#include <sys/socket.h>

#include <cerrno>

namespace heaptap {
namespace {

constexpr std::size_t kMaxPacketBytes = std::size_t{32} * 1024;

/// Goes before the bytes, and says where each descriptor belongs.
struct SlotList {
    std::uint8_t count = 0;
    std::array<Slot, kSlots> slots{};
};

struct alignas(cmsghdr) ControlBuffer {
    std::array<char, CMSG_SPACE(kSlots * sizeof(int))> bytes{};
};

}  // namespace

std::pair<Fd, Fd> make_socket_pair() {
    std::array ends{-1, -1};
    socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends.data());
    return {Fd(ends[0]), Fd(ends[1])};
}

bool send_packet(int socket, ByteSpan bytes, const Attachments& attachments) {
    SlotList list;
    std::array<int, kSlots> descriptors{};
    for (const auto& [slot, descriptor] : attachments) {
        if (descriptor < 0) continue;
        descriptors.at(list.count) = descriptor;
        list.slots.at(list.count++) = slot;
    }
    std::array parts{iovec{&list, sizeof list}, iovec{const_cast<std::uint8_t*>(bytes.data()), bytes.size()}};
    msghdr message{.msg_iov = parts.data(), .msg_iovlen = parts.size()};
    ControlBuffer control;
    if (const std::size_t size = list.count * sizeof(int); size != 0) {
        message.msg_control = &control;
        message.msg_controllen = CMSG_SPACE(size);
        cmsghdr* header = CMSG_FIRSTHDR(&message);
        header->cmsg_len = CMSG_LEN(size);
        header->cmsg_level = SOL_SOCKET;
        header->cmsg_type = SCM_RIGHTS;
        std::memcpy(CMSG_DATA(header), descriptors.data(), size);
    }
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT)) > 0;
}

std::optional<Packet> receive_packet(int socket) {
    Packet packet{.bytes = ByteBuffer(kMaxPacketBytes)};
    SlotList list;
    std::array parts{iovec{&list, sizeof list}, iovec{packet.bytes.data(), packet.bytes.size()}};
    ControlBuffer control;
    msghdr message{
        .msg_iov = parts.data(), .msg_iovlen = parts.size(), .msg_control = &control, .msg_controllen = sizeof control};
    const ssize_t size = TEMP_FAILURE_RETRY(recvmsg(socket, &message, MSG_CMSG_CLOEXEC));
    if (size < 0) return std::nullopt;

    const cmsghdr* header = CMSG_FIRSTHDR(&message);
    const std::size_t count = header == nullptr ? 0 : (header->cmsg_len - CMSG_LEN(0)) / sizeof(int);
    for (std::size_t index = 0; index < count; index++) {
        int number = -1;
        std::memcpy(&number, CMSG_DATA(header) + index * sizeof number, sizeof number);
        Fd descriptor(number);
        if (index < kSlots && static_cast<std::size_t>(list.slots[index]) < kSlots) {
            packet.descriptors[list.slots[index]] = std::move(descriptor);
        }
    }
    if (static_cast<std::size_t>(size) < sizeof list || count != list.count) {
        errno = size == 0 ? EPIPE : EMFILE;
        return std::nullopt;
    }
    packet.bytes.resize(size - sizeof list);
    return packet;
}

}  // namespace heaptap
