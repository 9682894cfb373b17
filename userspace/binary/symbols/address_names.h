// Names for code that lives in no ELF file: JIT code and the kernel.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace heaptap {

using AddressNames = std::vector<std::optional<std::string>>;  // one for each address asked about

/// Reads `/proc/kallsyms`. Gives no names where the kernel hides its addresses.
AddressNames name_kernel_addresses(std::span<const std::uint64_t> addresses);

/// These read from the current position of `file`. In a perf map, the latest entry for an address wins.
AddressNames name_from_perf_map(int file, std::span<const std::uint64_t> addresses);
AddressNames name_from_kallsyms(int file, std::span<const std::uint64_t> addresses);

}  // namespace heaptap
