// Messages with file descriptors, over a SOCK_SEQPACKET socket. Large payloads go into a memfd, called the exchange.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/bytes.h"
#include "base/fd.h"
#include "system/helper/wire.h"

namespace heaptap {

/// The descriptors that a message may carry, one per slot.
enum class Slot : std::uint8_t {
    File,
    DebugFile,
    SharedDebugFile,
    Package,
    Root,
    Exchange,
    Program,  // a BPF program
    Memory,
    PageMap
};
constexpr std::size_t kSlots = 9;
/// The slots of the files that a parser reads.
inline constexpr std::array kFileSlots{Slot::File, Slot::DebugFile, Slot::SharedDebugFile, Slot::Package};

class Descriptors {
  public:
    Fd& operator[](Slot slot) { return descriptors_.at(static_cast<std::size_t>(slot)); }
    const Fd& operator[](Slot slot) const { return descriptors_.at(static_cast<std::size_t>(slot)); }

  private:
    std::array<Fd, kSlots> descriptors_;
};

/// A negative descriptor is left out.
using Attachments = std::vector<std::pair<Slot, int>>;

struct Packet {
    ByteBuffer bytes;
    Descriptors descriptors;
};

/// Both are empty on failure.
std::pair<Fd, Fd> make_socket_pair();
enum class WhenFull : bool { Fail, Wait };
bool send_packet(int socket, ByteSpan bytes, const Attachments& attachments = {}, WhenFull when_full = WhenFull::Fail);
/// Nothing at the end of the stream (errno is EPIPE), or if the descriptors could not be received (EMFILE).
std::optional<Packet> receive_packet(int socket);

template <typename Value>
std::optional<Value> receive(int socket) {
    const std::optional<Packet> packet = receive_packet(socket);
    return packet ? wire::decode<Value>(packet->bytes) : std::nullopt;
}

constexpr std::uint64_t kMaxExchangeBytes = 36 * kMebibyte;
/// No descriptor on failure.
Fd make_exchange(ByteSpan bytes);
/// Adds to the end of an exchange.
bool append_to_exchange(int exchange, ByteSpan bytes);
/// What an exchange holds from `offset` on.
ByteBuffer read_exchange(int exchange, std::uint64_t offset);

}  // namespace heaptap
