#include "system/process/modules.h"

#include <elf.h>

#include <cstring>

namespace heaptap {
namespace {

std::optional<std::uint64_t> loaded_bytes(MemoryReader& memory, std::uint64_t start) {
    constexpr std::size_t kMaxSegments = 64;
    const auto header = memory.value_at<Elf64_Ehdr>(start);
    if (!header || std::memcmp(header->e_ident, ELFMAG, SELFMAG) != 0) return std::nullopt;
    std::vector<Elf64_Phdr> segments(std::min<std::size_t>(header->e_phnum, kMaxSegments));
    if (memory.read(start + header->e_phoff, std::as_writable_bytes(std::span(segments))) !=
        MemoryReader::Result::Read) {
        return std::nullopt;
    }
    std::erase_if(segments, [](const Elf64_Phdr& segment) { return segment.p_type != PT_LOAD; });
    if (segments.empty()) return std::nullopt;
    const std::uint64_t first = segments.front().p_vaddr - segments.front().p_offset;
    return round_up(segments.back().p_vaddr + segments.back().p_memsz - first, system_page_bytes());
}

}  // namespace

std::vector<LoadedModule> find_modules(MemoryReader& memory) {
    std::vector<LoadedModule> modules;
    const std::vector<Mapping>& mappings = memory.mappings();
    for (auto first = mappings.begin(); first != mappings.end();) {
        const auto after = std::find_if(first + 1, mappings.end(), [&](const Mapping& mapping) {
            return first->inode == 0 || mapping.file_offset == 0 || mapping.path != first->path;
        });
        if (first->inode != 0 && !first->shared && std::any_of(first, after, std::mem_fn(&Mapping::executable))) {
            const std::uint64_t end = first->start + loaded_bytes(memory, first->start).value_or(0);
            modules.push_back({{first->start, std::max(end, std::prev(after)->end)}, first->path});
        }
        first = after;
    }
    return modules;
}

}  // namespace heaptap
