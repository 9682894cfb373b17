#include "process/memory.h"

#include <sys/uio.h>

namespace heaptap {

bool read_memory(Pid thread, std::uint64_t address, std::span<std::byte> into) {
    const iovec local{.iov_base = into.data(), .iov_len = into.size()};
    const iovec remote{.iov_base = reinterpret_cast<void*>(address),
                       .iov_len = into.size()};  // NOLINT(performance-no-int-to-ptr)
    return process_vm_readv(raw(thread), &local, 1, &remote, 1, 0) == std::ssize(into);
}

}  // namespace heaptap
