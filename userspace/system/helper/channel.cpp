#include "system/helper/channel.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>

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

bool send_packet(int socket, ByteSpan bytes, const Attachments& attachments, WhenFull when_full) {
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
    const int flags = MSG_NOSIGNAL | (when_full == WhenFull::Fail ? MSG_DONTWAIT : 0);
    return TEMP_FAILURE_RETRY(sendmsg(socket, &message, flags)) > 0;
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

Fd make_exchange(ByteSpan bytes) {
    Fd file(memfd_create("exchange", MFD_CLOEXEC));
    return file && append_to_exchange(file.get(), bytes) ? std::move(file) : Fd();
}

bool append_to_exchange(int exchange, ByteSpan bytes) {
    return write(exchange, bytes.data(), bytes.size()) == static_cast<ssize_t>(bytes.size());
}

ByteBuffer read_exchange(int exchange, std::uint64_t offset) {
    struct stat status {};
    fstat(exchange, &status);
    ByteBuffer bytes(std::max(std::min<std::uint64_t>(status.st_size, kMaxExchangeBytes), offset) - offset);
    bytes.resize(std::max<ssize_t>(pread(exchange, bytes.data(), bytes.size(), static_cast<off_t>(offset)), 0));
    return bytes;
}

}  // namespace heaptap
