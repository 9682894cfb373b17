// Messages with descriptors, over a SOCK_SEQPACKET socket.
#pragma once

#include <array>
#include <optional>
#include <utility>

#include "base/fd.h"
#include "elf/bytes.h"

namespace heaptap {

/// The descriptors that may travel with a message, each in a place of its own.
enum class Slot : std::uint8_t {
    File,
    DebugFile,
    SharedDebugFile,
    Package,
    Root,
    Exchange,
    KeyProgram,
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
bool send_packet(int socket, ByteSpan bytes, const Attachments& attachments = {});
/// Nothing at the end of the stream, or if there was no room for the descriptors; errno then says which.
std::optional<Packet> receive_packet(int socket);

}  // namespace heaptap
