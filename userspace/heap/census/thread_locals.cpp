#include "heap/census/thread_locals.h"

#include <elf.h>

#include "system/arch/cpu.h"

namespace heaptap::census {
namespace {

std::uint64_t thread_local_bytes(MemoryReader& memory, std::uint64_t module) {
    constexpr std::uint64_t kMaxSegments = 64;
    const Elf64_Ehdr header = memory.value_at<Elf64_Ehdr>(module).value_or(Elf64_Ehdr());
    for (std::uint64_t index = 0; index < std::min<std::uint64_t>(header.e_phnum, kMaxSegments); index++) {
        const auto segment = memory.value_at<Elf64_Phdr>(module + header.e_phoff + index * sizeof(Elf64_Phdr));
        if (segment && segment->p_type == PT_TLS) return segment->p_memsz;
    }
    return 0;
}

// A word in or just after a thread's descriptor points at its dynamic thread vector (sysdeps/generic/dl-dtv.h). The
// program is module 1. Its variables are static TLS: they lie next to the descriptor, and `to_free` is null.
std::optional<std::uint64_t> variables_by_vector(MemoryReader& memory, std::uint64_t word, std::uint64_t bytes) {
    constexpr std::uint64_t kMaxModules = 1 << 16;
    constexpr std::uint64_t kMaxPadding = 4096;
    struct Vector {
        std::uint64_t length, unused, generation, also_unused, variables, to_free;
    };
    const auto vector = memory.value_at<Vector>(memory.value_at<std::uint64_t>(word).value_or(0) - 16);
    if (!vector || vector->length - 1 >= kMaxModules || vector->to_free != 0) return std::nullopt;
    const bool is_next = vector->variables - (word - bytes - kMaxPadding) < bytes + 2 * kMaxPadding;
    return is_next && vector->variables % 8 == 0 ? std::optional(vector->variables) : std::nullopt;
}

}  // namespace

std::vector<ThreadLocals> find_thread_locals(MemoryReader& memory, const Root& program,
                                             const std::vector<ThreadState>& threads) {
    constexpr std::uint64_t kMaxBytes = 1 << 30;
    constexpr std::uint64_t kMaxDescriptorBytes = 4096;
    const std::uint64_t bytes = thread_local_bytes(memory, program.address - program.module_offset);
    std::vector<ThreadLocals> found;
    if (bytes == 0 || bytes > kMaxBytes) return found;
    AddressRange offsets{0, kMaxDescriptorBytes};  // where to seek the vector pointer; the same in all threads
    for (const ThreadState& thread : threads) {
        if (thread.robust_list == 0) continue;
        const std::uint64_t descriptor = thread.robust_list - kGlibcRobustListOffset;
        for (std::uint64_t offset = offsets.start; offset < offsets.end; offset += 8) {
            const auto start = variables_by_vector(memory, descriptor + offset, bytes);
            if (!start) continue;
            found.push_back(
                {{*start, *start + bytes}, {Root::Place::ThreadLocal, *start, program.module, 0, thread.id}});
            offsets = {offset, offset + 8};
        }
        if (found.empty()) break;
    }
    sort_by_start(found);
    return found;
}

}  // namespace heaptap::census
