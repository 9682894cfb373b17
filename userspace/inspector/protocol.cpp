#include "inspector/protocol.h"

#include <sys/stat.h>

namespace heaptap {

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
