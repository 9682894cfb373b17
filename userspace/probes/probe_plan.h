// Where to place uprobes in one ELF file so that every call of its allocator is seen, cheaply and harmlessly.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "allocators/allocators.h"
#include "elf/elf_file.h"

namespace heaptap {

struct Probe {
    std::string symbol;
    std::uint64_t file_offset = 0;
    Operation operation = Operation::Free;
    // Where each argument is when the probe fires, which is before its instruction runs.
    // An Exit finds the call's result in rax, unless it has a `pointer`: calloc may end in a jump to memset.
    std::optional<Register> pointer;
    std::optional<Register> size;
    std::optional<Register> count;
    std::uint32_t stack_growth = 0;      // bytes by which rsp has fallen since the entry: a multiple of 8, under 2048
    bool return_probe = false;           // the result is read by a uretprobe; implies stack_growth == 0
    bool emulated = false;               // the kernel emulates the instruction instead of stepping it
    std::array<std::uint8_t, 8> code{};  // the bytes of the file at `file_offset`
    bool leaf = false;                   // never passes through another allocating probe
};

struct ProbePlan {
    AllocatorKind kind = AllocatorKind::Other;
    std::string allocator;      // `glibc`, `musl`, `jemalloc`, `tcmalloc`, `mimalloc` or `other`
    std::vector<Probe> probes;  // at distinct offsets, at most 255, the busiest (malloc, free, new, delete) first
};

enum class ReturnProbes { Allowed, Forbidden };

/// One plan for each allocator that `file` defines: a static program may hold two. Empty if it defines none.
std::vector<ProbePlan> plan_probes(const ElfFile& file, ReturnProbes return_probes);

}  // namespace heaptap
