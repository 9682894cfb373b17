// Where to place uprobes in one ELF file so that every call of its allocator is seen, cheaply and harmlessly.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "binary/elf_file.h"

namespace heaptap {

/// In the order of their x86 encoding.
enum class Register : std::uint8_t { Rax, Rcx, Rdx, Rbx, Rsp, Rbp, Rsi, Rdi, R8, R9, R10, R11, R12, R13, R14, R15 };

enum class Operation : std::uint8_t {
    Allocate,      // returns a block of size * count bytes, or null
    AllocateInto,  // the same, but returns 0 and stores the block at `pointer`
    Reallocate,    // replaces the block `pointer` unless it returns null; null for size 0 means freed
    Resize,        // resizes `pointer` in place, and has succeeded if it returns at least size
    Free,          // frees the block `pointer`
    Exit,          // a `ret` instruction that may end a call begun at a probe without `return_probe`
};

struct Probe {
    std::string symbol;
    std::uint64_t file_offset = 0;
    Operation operation = Operation::Free;
    // Where each argument is when the probe fires, which is before its instruction runs.
    // An Exit finds the call's result in rax, unless it has a `pointer`: calloc may end in a jump to memset.
    std::optional<Register> pointer;
    std::optional<Register> size;
    std::optional<Register> count;
    std::uint32_t stack_growth = 0;  // bytes by which rsp has fallen since the entry: a multiple of 8, under 2048
    bool return_probe = false;       // the result is read by a uretprobe; implies stack_growth == 0
    bool emulated = false;           // the kernel emulates the instruction instead of stepping it
    bool leaf = false;               // never passes through another allocating probe
};

enum class AllocatorKind : std::uint8_t { Glibc, Musl, Jemalloc, Tcmalloc, Mimalloc, Other };

struct ProbePlan {
    AllocatorKind kind = AllocatorKind::Other;
    std::string allocator;      // `glibc`, `musl`, `jemalloc`, `tcmalloc`, `mimalloc` or `other`
    std::vector<Probe> probes;  // at distinct offsets, at most 255, the busiest (malloc, free, new, delete) first
};

enum class ReturnProbes { Allowed, Forbidden };

/// One plan for each allocator that `file` defines: a static program may hold two. Empty if it defines none.
std::vector<ProbePlan> plan_probes(const ElfFile& file, ReturnProbes return_probes);

}  // namespace heaptap
