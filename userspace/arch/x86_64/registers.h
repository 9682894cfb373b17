#pragma once

#include <cstdint>

namespace heaptap {

/// In the order of their x86 encoding.
enum class Register : std::uint8_t { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15 };

}  // namespace heaptap
