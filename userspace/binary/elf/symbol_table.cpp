#include "binary/elf/symbol_table.h"

namespace heaptap {
namespace {

// The GNU hash table does not state how many symbols there are: the last one ends the chain that starts last.
std::uint64_t count_by_gnu_hash(const ElfFile& file, std::uint64_t address) {
    ByteReader reader(file.loaded_bytes(address, UINT64_MAX));
    const auto buckets = reader.read<std::uint32_t>();
    const auto first_hashed = reader.read<std::uint32_t>();
    const std::uint64_t filter_words = reader.read<std::uint32_t>();
    reader.take(4 + filter_words * 8);
    std::uint64_t last = 0;
    for (std::uint32_t bucket = 0; bucket < buckets && !reader.failed(); ++bucket) {
        last = std::max<std::uint64_t>(last, reader.read<std::uint32_t>());
    }
    if (last < first_hashed) return first_hashed;
    reader.take((last - first_hashed) * 4);
    while ((reader.read<std::uint32_t>() & 1) == 0 && !reader.failed()) ++last;
    return reader.failed() ? 0 : last + 1;
}

std::uint64_t count_dynamic_symbols(const ElfFile& file) {
    if (const auto table = file.dynamic(DT_GNU_HASH)) return count_by_gnu_hash(file, *table);
    const auto table = file.dynamic(DT_HASH);
    if (!table) return 0;
    return ByteReader(file.loaded_bytes(*table + 4, 4)).read<std::uint32_t>();
}

}  // namespace

SymbolTable SymbolTable::read_section(const ElfFile& file, std::uint32_t type) {
    SymbolTable table;
    table.mapping_ = file.elf();
    for (const Elf64_Shdr& section : file.sections()) {
        if (section.sh_type != type || section.sh_link >= file.sections().size()) continue;
        const Elf64_Shdr& strings = file.sections()[section.sh_link];
        table.symbols_ = file.bytes(section.sh_offset, section.sh_size);
        table.strings_ = file.bytes(strings.sh_offset, strings.sh_size);
        break;
    }
    return table;
}

SymbolTable SymbolTable::read_full(const ElfFile& file) { return read_section(file, SHT_SYMTAB); }

SymbolTable SymbolTable::read_dynamic(const ElfFile& file) {
    SymbolTable table = read_section(file, SHT_DYNSYM);
    if (table.size() != 0) return table;
    const auto symbols = file.dynamic(DT_SYMTAB);
    const auto strings = file.dynamic(DT_STRTAB);
    if (!symbols || !strings) return table;
    table.symbols_ = file.loaded_bytes(*symbols, count_dynamic_symbols(file) * sizeof(Elf64_Sym));
    table.strings_ = file.loaded_bytes(*strings, file.dynamic(DT_STRSZ).value_or(0));
    return table;
}

Elf64_Sym SymbolTable::operator[](std::size_t index) const {
    ByteReader reader(symbols_);
    reader.take(index * sizeof(Elf64_Sym));
    return reader.read<Elf64_Sym>();
}

std::string_view SymbolTable::name(const Elf64_Sym& symbol, std::size_t limit) const {
    const std::string_view text = text_at(strings_, symbol.st_name, limit);
    return text.substr(0, text.find('@'));
}

DefinedSymbols::DefinedSymbols(const ElfFile& file)
    : file_(&file), table_(file.dynamic(DT_NEEDED) ? SymbolTable::read_dynamic(file) : SymbolTable::read_full(file)) {}

std::optional<Elf64_Sym> DefinedSymbols::find(std::string_view name) const {
    constexpr std::size_t kMaxNameLength = 128;
    const bool is_prefix = name.ends_with('*');
    if (is_prefix) name.remove_suffix(1);
    for (std::size_t index = 0; index < table_.size(); ++index) {
        const Elf64_Sym symbol = table_[index];
        if (symbol.st_shndx == SHN_UNDEF) continue;
        const std::string_view own = table_.name(symbol, kMaxNameLength);
        if (is_prefix ? own.starts_with(name) : own == name) return symbol;
    }
    return std::nullopt;
}

}  // namespace heaptap
