#pragma once

#include <sys/auxv.h>

#include <bit>
#include <cstdint>

namespace heaptap {

/// The bits that a user-space address may have set. AT_EXECFN points into the initial stack, which the kernel puts at
/// the top of user space.
inline std::uint64_t user_address_mask() { return std::bit_ceil<std::uint64_t>(getauxval(AT_EXECFN)) - 1; }

}  // namespace heaptap
