#pragma once

#include <sys/auxv.h>

#include <bit>
#include <cstdint>

namespace heaptap {

/// The bits that an address in user space may have set. The kernel puts a process's first stack, which holds the name
/// of its file, at the top of that space.
inline std::uint64_t user_address_mask() { return std::bit_ceil<std::uint64_t>(getauxval(AT_EXECFN)) - 1; }

}  // namespace heaptap
