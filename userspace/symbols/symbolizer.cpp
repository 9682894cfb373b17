#include "symbols/symbolizer.h"

#include <unordered_map>

#include "symbols/demangle.h"
#include "symbols/dwarf_index.h"
#include "symbols/function_symbols.h"
#include "unwind/call_frames.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxDemangledBytes = 8 * kMebibyte;

SymbolTable read_fullest_symbols(const ElfFile& file, const ElfFile& debug_file) {
    SymbolTable table = SymbolTable::read_full(debug_file);
    if (table.size() == 0) table = SymbolTable::read_full(file);
    if (table.size() == 0) table = SymbolTable::read_dynamic(file);
    return table;
}

}  // namespace

class Symbolizer::Loaded {
  public:
    Loaded(const ElfFile& file, const ElfFile& debug_file) : symbols(read_fullest_symbols(file, debug_file)) {}

    std::optional<std::string> readable(const std::string& symbol) {
        if (symbol.empty()) return std::nullopt;
        if (!symbol.starts_with('_')) return symbol;
        if (demangled_bytes_ > kMaxDemangledBytes) {
            demangled_.clear();
            demangled_bytes_ = 0;
        }
        const auto [entry, added] = demangled_.try_emplace(symbol);
        if (added) {
            entry->second = demangle(symbol);
            demangled_bytes_ += sizeof *entry + symbol.size() + entry->second.size();
        }
        return entry->second;
    }

    std::optional<std::uint64_t> described_function(const ElfFile& file, std::uint64_t address) {
        if (!described_) described_ = CallFrames(file).ranges();
        const AddressRange* range = find_containing(*described_, address);
        return range == nullptr ? std::nullopt : std::optional(range->start);
    }

    FunctionSymbols symbols;
    std::optional<DwarfIndex> dwarf;

  private:
    std::optional<std::vector<AddressRange>> described_;
    std::unordered_map<std::string, std::string> demangled_;
    std::size_t demangled_bytes_ = 0;
};

Symbolizer::Symbolizer(std::shared_ptr<const ElfFile> file, const DebugSearch& search)
    : file_(std::move(file)), debug_file_(find_debug_file(*file_, search)) {
    if (!debug_file_) debug_file_ = file_;
    shared_debug_file_ = find_shared_debug_file(*debug_file_, search);
}

Symbolizer::Symbolizer(Symbolizer&& other) noexcept = default;
Symbolizer& Symbolizer::operator=(Symbolizer&& other) noexcept = default;
Symbolizer::~Symbolizer() = default;

SourceLocation Symbolizer::locate(std::uint64_t address) {
    if (!loaded_) {
        loaded_ = std::make_unique<Loaded>(*file_, *debug_file_);
        if (!dwarf_too_slow_) loaded_->dwarf.emplace(*debug_file_, shared_debug_file_.get());
    }
    std::vector<DwarfFrame> frames = loaded_->dwarf ? loaded_->dwarf->locate(address) : std::vector<DwarfFrame>{};
    if (frames.empty()) frames.emplace_back();

    // The symbol is the better name for the outer frame: it is public, and has parameters even if the function is
    // static.
    const auto symbol = loaded_->symbols.find(address);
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
    location.function_address = symbol ? symbol->address : loaded_->described_function(*file_, address);
    for (DwarfFrame& frame : frames) {
        const auto line = frame.file && frame.line != 0 ? std::optional(frame.line) : std::nullopt;
        location.frames.push_back({loaded_->readable(frame.function), std::move(frame.file), line});
    }
    return location;
}

void Symbolizer::release_memory() {
    if (!loaded_ || file_->changed() || debug_file_->changed()) return;
    dwarf_too_slow_ = !loaded_->dwarf || loaded_->dwarf->too_slow();
    loaded_.reset();
}

}  // namespace heaptap
