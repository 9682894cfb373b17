// Names for code that lives in no ELF file: JIT code and the kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace heaptap {

using AddressNames = std::vector<std::optional<std::string>>;  // one for each address asked about

/// Reads `/tmp/perf-PID.map` beneath the folder `root`, with the pid as the process sees it. The latest entry wins.
AddressNames name_jit_addresses(int root, int inner_pid, std::span<const std::uint64_t> addresses);

AddressNames name_kernel_addresses(std::span<const std::uint64_t> addresses);

}  // namespace heaptap
