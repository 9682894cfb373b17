#include "binary/symbols/symbolizer.h"

#include "binary/elf/embedded_symbols.h"
#include "binary/symbols/demangle.h"
#include "binary/symbols/dwarf_index.h"
#include "binary/unwind/call_frames.h"

namespace heaptap {
namespace {

SymbolTable read_fullest_symbols(const DebugFiles& files) {
    SymbolTable table = files.debug_file ? SymbolTable::read_full(*files.debug_file) : SymbolTable();
    if (table.size() == 0) table = SymbolTable::read_full(*files.file);
    if (table.size() == 0) table = SymbolTable::read_dynamic(*files.file);
    return table;
}

}  // namespace

Symbolizer::Symbolizer(DebugFiles files, DebugSearch search)
    : files_(std::move(files)),
      search_(std::move(search)),
      symbols_(read_fullest_symbols(files_)),
      embedded_symbols_(files_.debug_file ? SymbolTable() : read_embedded_symbols(*files_.file)),
      go_functions_(*files_.file) {
    if (!files_.debug_file) files_.debug_file = files_.file;
}

Symbolizer::~Symbolizer() = default;

bool Symbolizer::has_dwarf() const { return files_.debug_file->debug_section("info") != nullptr; }

std::optional<FunctionSymbols::Function> Symbolizer::symbol_at(std::uint64_t address) const {
    const auto symbol = symbols_.find(address);
    return symbol ? symbol : embedded_symbols_.find(address);
}

std::optional<std::string> Symbolizer::readable(std::string_view symbol) {
    if (symbol.empty()) return std::nullopt;
    if (!symbol.starts_with('_')) return std::string(symbol);
    const auto [entry, added] = demangled_.try_emplace(std::string(symbol));
    if (added) entry->second = demangle(symbol);
    return entry->second;
}

std::optional<std::uint64_t> Symbolizer::described_function(std::uint64_t address) {
    if (!described_) described_ = CallFrames(*files_.file).ranges();
    const AddressRange* range = find_containing(*described_, address);
    return range == nullptr ? std::nullopt : std::optional(range->start);
}

// Go's own table is better than its DWARF, which before 1.21 has wrong lines for the calls in a file that uses cgo.
std::optional<SourceLocation> Symbolizer::locate_in_go(std::uint64_t address) const {
    const auto function = go_functions_.find(address);
    if (!function) return std::nullopt;
    SourceLocation location{.function_address = function->start};
    for (const GoFunctions::Call& call : go_functions_.calls_at(*function, address)) {
        SourceFrame& frame = location.frames.emplace_back();
        if (!call.function.empty()) frame.function = call.function;
        if (!call.file.empty()) frame = {frame.function, std::string(call.file), call.line};
    }
    return location;
}

SourceLocation Symbolizer::locate_by_symbols(std::uint64_t address) {
    if (auto location = locate_in_go(address)) return std::move(*location);
    const auto symbol = symbol_at(address);
    if (!symbol) return {.frames = {SourceFrame()}, .function_address = described_function(address)};
    return {.frames = {{.function = readable(symbol->name)}}, .function_address = symbol->address};
}

SourceLocation Symbolizer::locate(std::uint64_t address) {
    if (auto location = locate_in_go(address)) return std::move(*location);
    if (!dwarf_)
        dwarf_ = std::make_unique<DwarfIndex>(*files_.debug_file, files_.shared_debug_file.get(),
                                              SplitSources{files_.package, files_.file->path(), search_});
    std::vector<DwarfFrame> frames = dwarf_->locate(address);
    if (frames.empty()) return locate_by_symbols(address);

    // The symbol is the better name for the outer frame: it is public, and has parameters even if the function is
    // static.
    const auto symbol = symbol_at(address);
    if (symbol && !symbol->name.empty()) {
        std::string& function = frames.back().function;
        const std::string_view original = without_clone_suffix(symbol->name);
        if (function.empty()) {
            function = symbol->name;
        } else if (original == symbol->name || original.starts_with("_Z")) {
            function = original;
        }
    }
    SourceLocation location;
    location.function_address = symbol ? symbol->address : described_function(address);
    for (DwarfFrame& frame : frames) {
        const auto line = frame.file && frame.line != 0 ? std::optional(frame.line) : std::nullopt;
        location.frames.push_back({readable(frame.function), std::move(frame.file), line});
    }
    return location;
}

}  // namespace heaptap
