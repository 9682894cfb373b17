#include "heap/looks/helper/program.h"

#include "base/error.h"

namespace heaptap::looks {

Program::Program(DebugFiles files) : files_(std::move(files)) {
    constexpr std::size_t kMaxSymbolBytes = 4096;
    if (const Elf64_Phdr* first = files_.file->segment(PT_LOAD)) base_ = first->p_vaddr - first->p_offset;
    if (files_.debug_file) symbols_ = SymbolTable::read_full(*files_.debug_file);
    if (symbols_.size() == 0) symbols_ = SymbolTable::read_full(*files_.file);
    if (symbols_.size() == 0) symbols_ = SymbolTable::read_dynamic(*files_.file);
    for (std::size_t index = 0; index < symbols_.size(); index++) {
        const Elf64_Sym symbol = symbols_[index];
        const int type = ELF64_ST_TYPE(symbol.st_info);
        if ((type != STT_OBJECT && type != STT_TLS) || symbol.st_shndx == SHN_UNDEF) continue;
        const std::string_view name = symbols_.name(symbol, kMaxSymbolBytes);
        if (symbol.st_size < sizeof(void*) || name.empty()) continue;
        (type == STT_TLS ? thread_variables_ : variables_).push_back({range_of(symbol), name});
    }
    sort_by_start(thread_variables_);
    // A look-up finds the last of several aliases, so sort the public one last: `environ`, not `__environ`.
    std::ranges::sort(variables_, {},
                      [](const Variable& each) { return std::pair(each.start, ~each.symbol.find_first_not_of('_')); });
}

unwind_rule Program::rule_at(std::uint64_t file_offset) {
    if (!unwind_table_) unwind_table_ = read_unwind_table(*files_.file);
    return find_rule(*unwind_table_, static_cast<std::uint32_t>(file_offset));
}

std::optional<std::string> Program::function_at(std::uint64_t address) {
    if (!symbolizer_) symbolizer_ = std::make_unique<Symbolizer>(files_);
    return symbolizer_->locate_by_symbols(address).frames.back().function;
}

DwarfTypes& Program::types() {
    const ElfFile& file = files_.debug_file ? *files_.debug_file : *files_.file;
    if (!types_) types_ = std::make_unique<DwarfTypes>(file, files_.shared_debug_file.get());
    return *types_;
}

Program* ProgramCache::find(const Mapping& mapping) {
    const auto [entry, is_new] = programs_.try_emplace({mapping.inode, mapping.path});
    Fd file = is_new && opened_ < kMaxPrograms ? open_(mapping) : Fd();
    if (!file) return entry->second.get();
    opened_++;
    try {
        const auto elf = std::make_shared<const ElfFile>(std::move(file), mapping.path);
        entry->second = std::make_unique<Program>(find_debug_files(elf, search_));
    } catch (const Error&) {
        return nullptr;
    }
    return entry->second.get();
}

}  // namespace heaptap::looks
