// Facts from Arm's Procedure Call Standard and its ELF and DWARF supplements. Include system/arch/cpu.h instead.
#pragma once

#include <elf.h>

#include <array>
#include <cstdint>

/// For a function that works on vectors of kVectorBytes. Every CPU has NEON for them.
#define HEAPTAP_VECTORISED

namespace heaptap {

constexpr const char* kCpuName = "64-bit Arm";
constexpr std::size_t kVectorBytes = 16;
constexpr std::uint16_t kElfMachine = EM_AARCH64;

/// The values are the architectural register numbers, which the BPF programs use too.
enum class Register : std::uint8_t { X0, X1, X2, X3, X29 = 29, X30, Sp };

constexpr Register kLastRegister = Register::Sp;
constexpr Register kStackPointer = Register::Sp;
constexpr Register kFramePointer = Register::X29;
constexpr Register kLinkRegister = Register::X30;
constexpr std::array kArgumentRegisters = {Register::X0, Register::X1, Register::X2, Register::X3};
constexpr Register kResultRegister = Register::X0;
/// A bit for each register that a callee may overwrite: x0 to x18, and x30.
constexpr std::uint32_t kCallClobbers = 0x4007'ffff;

// Indexes into a thread's registers in a core file (`user_regs_struct`).
constexpr std::size_t kCoreFramePointer = 29;
constexpr std::size_t kCoreLinkRegister = 30;
constexpr std::size_t kCoreStackPointer = 31;
constexpr std::size_t kCoreInstructionPointer = 32;

// DWARF's numbers for registers.
constexpr std::uint8_t kDwarfFramePointer = 29;
constexpr std::uint8_t kDwarfStackPointer = 31;
/// None: the dynamic loader's trampolines use the stack pointer.
constexpr std::uint8_t kDwarfSecondFramePointer = 0xff;

/// How many bytes decode_instruction may look at. It takes several instructions to form an address.
constexpr std::uint64_t kMaxInstructionBytes = 64;
/// `brk #5`, which the kernel writes where a uprobe is.
constexpr std::uint32_t kBreakpoint = 0xd420'00a0;

/// The bytes by which a call moves the stack pointer.
constexpr std::int64_t kCallPushes = 0;
/// The bytes below the stack pointer that a function may use.
constexpr std::uint64_t kRedZoneBytes = 0;

/// How far from the top of its stack a thread's descriptor may be. Static TLS lies above the descriptor.
constexpr std::uint64_t kThreadDescriptorReach = 64 << 10;
/// The offset of the robust mutex list in glibc's thread descriptor.
constexpr std::uint64_t kGlibcRobustListOffset = 0xe0;

/// Legacy system calls that the dynamic loader makes. AArch64 has none.
constexpr std::array<int, 0> kLoaderCallsOfThisCpu{};

/// Whether a relocation of this type stores the address of a symbol in the GOT.
constexpr bool fills_got_slot(std::uint64_t type) { return type == R_AARCH64_JUMP_SLOT || type == R_AARCH64_GLOB_DAT; }
/// The relocation type that stores the load address plus the addend.
constexpr std::uint64_t kRelativeRelocation = R_AARCH64_RELATIVE;

}  // namespace heaptap
