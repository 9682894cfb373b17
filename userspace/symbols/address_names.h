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

/// Reads `/proc/kallsyms`. Gives no names where the kernel hides its addresses.
AddressNames name_kernel_addresses(std::span<const std::uint64_t> addresses);

/// The parsers behind the two above, which read from the current position of `file`.
AddressNames name_from_perf_map(int file, std::span<const std::uint64_t> addresses);
AddressNames name_from_kallsyms(int file, std::span<const std::uint64_t> addresses);

}  // namespace heaptap
