// The target CPU's registers, calling convention and ELF conventions. CPU-specific code belongs in this folder.
#pragma once

#include <cstdint>
#include <type_traits>

#if defined(__x86_64__)
#include "system/arch/x86_64/cpu.h"
#elif defined(__aarch64__)
#include "system/arch/aarch64/cpu.h"
#else
#error "heaptap has no folder under userspace/system/arch/ for this CPU"
#endif

namespace heaptap {

/// The unit of code that a breakpoint overwrites.
using CodeUnit = std::remove_const_t<decltype(kBreakpoint)>;

/// A set of general registers, a bit for each.
using RegisterSet = std::uint32_t;

constexpr RegisterSet bit_of(Register name) { return RegisterSet{1} << static_cast<unsigned>(name); }

/// An integer or pointer argument of a function.
enum class Argument : std::uint8_t { First, Second, Third, Fourth };

constexpr Register register_of(Argument argument) { return kArgumentRegisters.at(static_cast<std::size_t>(argument)); }

}  // namespace heaptap
