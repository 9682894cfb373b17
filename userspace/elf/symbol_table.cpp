#include "elf/symbol_table.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxSymbols = 2'000'000;
constexpr std::uint64_t kMaxStringBytes = 256 * kMebibyte;

// The GNU hash table does not state how many symbols there are: the last one ends the chain that starts last.
std::uint64_t count_by_gnu_hash(const ElfFile& file, std::uint64_t address) {
    const ByteBuffer table = file.read_loaded(address, kMaxSymbols * 8);
    ByteReader reader(table);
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
    const ByteBuffer chain_count = file.read_loaded(*table + 4, 4);
    return ByteReader(chain_count).read<std::uint32_t>();
}

}  // namespace

SymbolTable SymbolTable::read_section(const ElfFile& file, std::uint32_t type) {
    SymbolTable table;
    for (const Elf64_Shdr& section : file.sections()) {
        if (section.sh_type != type || section.sh_link >= file.sections().size()) continue;
        const Elf64_Shdr& strings = file.sections()[section.sh_link];
        table.symbols_ = file.read(section.sh_offset, section.sh_size, kMaxSymbols * sizeof(Elf64_Sym));
        if (table.size() != 0) table.strings_ = file.read(strings.sh_offset, strings.sh_size, kMaxStringBytes);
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
    table.symbols_ = file.read_loaded(*symbols, std::min(count_dynamic_symbols(file), kMaxSymbols) * sizeof(Elf64_Sym));
    table.strings_ = file.read_loaded(*strings, std::min(file.dynamic(DT_STRSZ).value_or(0), kMaxStringBytes));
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

}  // namespace heaptap
