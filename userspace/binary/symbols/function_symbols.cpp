#include "binary/symbols/function_symbols.h"

#include <tuple>

namespace heaptap {
namespace {

bool covers_code(const Elf64_Sym& symbol) {
    const int type = ELF64_ST_TYPE(symbol.st_info);
    // Assembly often leaves the type out.
    return (type == STT_FUNC || type == STT_GNU_IFUNC || type == STT_NOTYPE) && symbol.st_shndx != SHN_UNDEF &&
           symbol.st_size != 0;
}

// Lowest for the name that a programmer would have written: `strdup`, then `__strdup`, then `__GI___strdup`.
auto obscurity(const SymbolTable& table, std::size_t index) {
    const Elf64_Sym symbol = table[index];
    const std::string_view name = table.name(symbol, kMaxSymbolLength);
    const std::size_t underscores = name.starts_with("_Z") ? 0 : name.find_first_not_of('_');
    return std::tuple(name.empty(), is_local(symbol), underscores, name.size());
}

}  // namespace

FunctionSymbols::FunctionSymbols(SymbolTable table) : table_(std::move(table)) {
    std::vector<Entry> all;
    for (std::size_t index = 0; index < table_.size(); ++index) {
        if (covers_code(table_[index])) all.push_back({range_of(table_[index]), index});
    }
    std::sort(all.begin(), all.end(), [](const Entry& a, const Entry& b) {
        return std::tie(a.start, b.end, a.symbol) < std::tie(b.start, a.end, b.symbol);
    });
    std::vector<Entry> distinct;
    for (const Entry& entry : all) {
        if (distinct.empty() || distinct.back().start != entry.start || distinct.back().end != entry.end) {
            distinct.push_back(entry);
        } else if (obscurity(table_, entry.symbol) < obscurity(table_, distinct.back().symbol)) {
            distinct.back() = entry;
        }
    }
    entries_ = NestedRanges<Entry>(std::move(distinct));
}

std::optional<FunctionSymbols::Function> FunctionSymbols::find(std::uint64_t address) const {
    const Entry* entry = entries_.innermost(address);
    if (entry == nullptr) return std::nullopt;
    return Function{table_.name(table_[entry->symbol], kMaxSymbolLength), entry->start};
}

}  // namespace heaptap
