#include "binary/symbols/dwarf_unit.h"

#include <dwarf.h>

#include <utility>

#include "binary/symbols/function_symbols.h"

namespace heaptap {
namespace {

constexpr int kMaxNesting = 256;
// The limit for one address. The innermost frames are kept.
constexpr std::size_t kMaxFrames = 64;
constexpr int kMaxReferences = 8;

// Moves from an instance of a function towards its declaration.
bool follow_origin(Dwarf_Die& entry) {
    Dwarf_Attribute attribute{};
    if (dwarf_attr(&entry, DW_AT_abstract_origin, &attribute) == nullptr &&
        dwarf_attr(&entry, DW_AT_specification, &attribute) == nullptr) {
        return false;
    }
    // Following a type signature would make libdw read every unit.
    return dwarf_whatform(&attribute) != DW_FORM_ref_sig8 && dwarf_formref_die(&attribute, &entry) != nullptr;
}

LineTable read_lines(const DwarfFile& file, Dwarf_Die& unit, AddressRange code) {
    LineSections sections = file.line_sections();
    const std::uint64_t offset = number_of(unit, DW_AT_stmt_list, UINT64_MAX);
    if (offset >= sections.lines.size()) return {};
    sections.lines = sections.lines.subspan(offset);
    return {sections, file.text_of(unit, DW_AT_comp_dir), code};
}

}  // namespace

std::vector<AddressRange> live_ranges(Dwarf_Die& entry, AddressRange code, std::uint64_t unit_base) {
    std::vector<AddressRange> ranges;
    // Without either attribute, libdw would look for them in a split unit.
    if (dwarf_hasattr(&entry, DW_AT_low_pc) == 0 && dwarf_hasattr(&entry, DW_AT_ranges) == 0) return ranges;
    Dwarf_Addr base = 0;
    AddressRange range;
    for (ptrdiff_t position = 0; (position = dwarf_ranges(&entry, position, &base, &range.start, &range.end)) > 0;) {
        if (base == 0 && dwarf_hasattr(&entry, DW_AT_ranges) != 0)
            range = {range.start + unit_base, range.end + unit_base};
        if (code.contains(range.start) && range.start < range.end) ranges.push_back(range);
    }
    return ranges;
}

class DwarfUnit::Walk {
  public:
    Walk(DwarfFile& file, AddressRange code, Dwarf_Off root, std::uint64_t unit_base)
        : file_(&file), code_(code), last_offset_(root), unit_base_(unit_base) {}

    void visit_children(Dwarf_Die& parent, std::uint32_t scope, int depth) {
        Dwarf_Die entry{};
        if (depth == kMaxNesting || dwarf_child(&parent, &entry) != 0) return;
        do {
            const Dwarf_Off before = std::exchange(last_offset_, dwarf_dieoffset(&entry));
            file_->count_read(last_offset_ - before);
            visit(entry, scope, depth + 1);
        } while (dwarf_siblingof(&entry, &entry) == 0);
    }

    std::vector<Scope> scopes;
    std::vector<ScopeRange> scope_ranges;
    std::vector<NameRange> name_ranges;

  private:
    void visit(Dwarf_Die& entry, std::uint32_t scope, int depth) {
        switch (dwarf_tag(&entry)) {
            case DW_TAG_subprogram:
                // Even a function without code may contain a lambda that has code.
                return visit_children(entry, add_scope(entry, kNoScope), depth);
            case DW_TAG_inlined_subroutine: {
                if (scope == kNoScope) return;
                const std::uint32_t inlined = add_scope(entry, scope);
                return visit_children(entry, inlined == kNoScope ? scope : inlined, depth);
            }
            case DW_TAG_lexical_block:
            case DW_TAG_try_block:
            case DW_TAG_catch_block:
            case DW_TAG_module:
                return visit_children(entry, scope, depth);
            case DW_TAG_namespace:
            case DW_TAG_class_type:
            case DW_TAG_structure_type:
            case DW_TAG_union_type:
                return visit_named(entry, depth);
            default:
                return;
        }
    }

    void visit_named(Dwarf_Die& entry, int depth) {
        if (dwarf_haschildren(&entry) == 0) return;
        const std::size_t index = name_ranges.size();
        name_ranges.push_back({{last_offset_, last_offset_}, last_offset_});
        visit_children(entry, kNoScope, depth);
        name_ranges[index].end = last_offset_ + 1;
    }

    std::uint32_t add_scope(Dwarf_Die& entry, std::uint32_t caller) {
        const std::vector<AddressRange> ranges = live_ranges(entry, code_, unit_base_);
        if (ranges.empty()) return kNoScope;
        const auto scope = static_cast<std::uint32_t>(scopes.size());
        scopes.push_back({dwarf_dieoffset(&entry), caller});
        for (const AddressRange& range : ranges) scope_ranges.push_back({range, scope});
        return scope;
    }

    DwarfFile* file_;
    AddressRange code_;
    Dwarf_Off last_offset_;
    std::uint64_t unit_base_;
};

DwarfUnit::DwarfUnit(DwarfFile& file, Dwarf_Off root, AddressRange code, const SplitSources& split_sources)
    : file_(&file) {
    Dwarf_Die unit{};
    if (dwarf_offdie(file.dwarf(), root, &unit) == nullptr) return;
    lines_ = read_lines(file, unit, code);
    Dwarf_Addr unit_base = 0;
    if (SplitUnit split = find_split_unit(file, unit, split_sources); split.file) {
        dwarf_lowpc(&unit, &unit_base);
        split_file_ = std::move(split.file);
        file_ = split_file_.get();
        unit = split.root;
    }
    Walk walk(*file_, code, dwarf_dieoffset(&unit), unit_base);
    walk.visit_children(unit, kNoScope, 0);
    scopes_ = std::move(walk.scopes);
    code_ = NestedRanges<ScopeRange>(std::move(walk.scope_ranges));
    names_ = NestedRanges<NameRange>(std::move(walk.name_ranges));
}

std::vector<DwarfFrame> DwarfUnit::locate(std::uint64_t address) const {
    DwarfFrame frame;
    if (const LineTable::Row* row = lines_.find(address)) frame = {{}, lines_.path(row->file), row->line};
    const ScopeRange* range = code_.innermost(address);
    std::vector<DwarfFrame> frames;
    for (std::uint32_t scope = range == nullptr ? kNoScope : range->scope; scope != kNoScope;) {
        Dwarf_Die entry{};
        if (dwarf_offdie(file_->dwarf(), scopes_[scope].entry, &entry) == nullptr) break;
        scope = scopes_[scope].caller;
        if (frames.size() + 1 < kMaxFrames || scope == kNoScope) {
            frame.function = name_of(entry);
            frames.push_back(std::move(frame));
        }
        frame = {{},
                 lines_.path(number_of(entry, DW_AT_call_file, UINT64_MAX)),
                 static_cast<std::uint32_t>(number_of(entry, DW_AT_call_line, 0))};
    }
    if (frames.empty() && frame.file) frames.push_back(std::move(frame));
    return frames;
}

std::string DwarfUnit::name_of(Dwarf_Die function) const {
    std::string name;
    for (int followed = 0; followed < kMaxReferences; ++followed) {
        for (const unsigned attribute : {DW_AT_linkage_name, DW_AT_MIPS_linkage_name}) {
            // Accept only mangled names. In C the linkage name is an assembler label, such as glibc's `__GI___strdup`.
            const std::string_view linkage = file_->text_of(function, attribute);
            if (linkage.starts_with("_Z") || linkage.starts_with("_R")) return std::string(linkage);
        }
        if (name.empty()) name = file_->text_of(function, DW_AT_name);
        if (!follow_origin(function)) break;
    }
    // GCC gives no linkage name to a function with internal linkage, such as a template instantiated with a lambda.
    if (name.empty() || dwarf_cu_getdwarf(function.cu) != file_->dwarf()) return name;
    const NameRange* range = names_.innermost(dwarf_dieoffset(&function));
    for (; range != nullptr && name.size() < kMaxSymbolLength; range = names_.around(*range)) {
        Dwarf_Die outer{};
        if (dwarf_offdie(file_->dwarf(), range->entry, &outer) == nullptr) break;
        std::string_view part = file_->text_of(outer, DW_AT_name);
        if (part.empty()) part = dwarf_tag(&outer) == DW_TAG_namespace ? "(anonymous namespace)" : "{unnamed type}";
        name.insert(0, "::").insert(0, part);
    }
    return name;
}

}  // namespace heaptap
