// Facts from the System V ABI for AMD64. Include system/arch/cpu.h instead.
#pragma once

#include <elf.h>
#include <sys/syscall.h>

#include <array>
#include <cstdint>

/// For a function that works on vectors of kVectorBytes. The instructions that the CPU has are chosen at start-up.
#ifdef __SANITIZE_THREAD__
#define HEAPTAP_VECTORISED  // the choice would be made before TSan has started, and crash
#else
#define HEAPTAP_VECTORISED __attribute__((target_clones("avx2", "default")))
#endif

namespace heaptap {

constexpr const char* kCpuName = "64-bit x86";
constexpr std::size_t kVectorBytes = 32;
constexpr std::uint16_t kElfMachine = EM_X86_64;

/// In encoding order, which the BPF programs use too.
enum class Register : std::uint8_t { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15 };

constexpr Register kLastRegister = Register::R15;
constexpr Register kStackPointer = Register::Rsp;
constexpr Register kFramePointer = Register::Rbp;
constexpr std::array kArgumentRegisters = {Register::Rdi, Register::Rsi, Register::Rdx, Register::Rcx};
constexpr Register kResultRegister = Register::Rax;
/// A bit for each register that a callee may overwrite: rax, rcx, rdx, rsi, rdi and r8 to r11.
constexpr std::uint32_t kCallClobbers = 0x0fc7;

// Indexes into a thread's registers in a core file (`user_regs_struct`).
constexpr std::size_t kCoreFramePointer = 4;
constexpr std::size_t kCoreLinkRegister = SIZE_MAX;  // there is none
constexpr std::size_t kCoreInstructionPointer = 16;
constexpr std::size_t kCoreStackPointer = 19;

// DWARF's numbers for registers.
constexpr std::uint8_t kDwarfFramePointer = 6;
constexpr std::uint8_t kDwarfStackPointer = 7;
/// rbx, in which the loader's trampolines keep their frame while they align the stack.
constexpr std::uint8_t kDwarfSecondFramePointer = 3;

/// How many bytes decode_instruction may look at.
constexpr std::uint64_t kMaxInstructionBytes = 15;
/// `int3`, which the kernel writes where a uprobe is.
constexpr std::uint8_t kBreakpoint = 0xcc;

/// The bytes by which a call moves the stack pointer.
constexpr std::int64_t kCallPushes = 8;
/// The bytes below the stack pointer that a function may use.
constexpr std::uint64_t kRedZoneBytes = 128;

/// How far from the top of its stack a thread's descriptor may be.
constexpr std::uint64_t kThreadDescriptorReach = 4096;
/// The offset of the robust mutex list in glibc's thread descriptor.
constexpr std::uint64_t kGlibcRobustListOffset = 0x2e0;

/// Legacy system calls that the dynamic loader makes, and that newer architectures lack.
constexpr std::array<int, 6> kLoaderCallsOfThisCpu{SYS_open,     SYS_stat, SYS_access,
                                                   SYS_readlink, SYS_poll, SYS_arch_prctl};

/// Whether a relocation of this type stores the address of a symbol in the GOT.
constexpr bool fills_got_slot(std::uint64_t type) { return type == R_X86_64_JUMP_SLOT || type == R_X86_64_GLOB_DAT; }
/// The relocation type that stores the load address plus the addend.
constexpr std::uint64_t kRelativeRelocation = R_X86_64_RELATIVE;

}  // namespace heaptap
