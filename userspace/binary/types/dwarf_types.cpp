#include "binary/types/dwarf_types.h"

#include <dwarf.h>

#include <cstdlib>
#include <memory>

namespace heaptap::looks {
namespace {

constexpr int kMaxTypeDepth = 24;
constexpr int kMaxScopeDepth = 8;
constexpr std::size_t kMaxTypeNameBytes = 1024;

template <typename Visit>
void for_each_child(Dwarf_Die& parent, Visit visit) {
    Dwarf_Die child{};
    for (int status = dwarf_child(&parent, &child); status == 0 && visit(child);)
        status = dwarf_siblingof(&child, &child);
}

std::optional<Dwarf_Die> type_of(Dwarf_Die& entry) {
    Dwarf_Attribute attribute{};
    Dwarf_Die type{};
    return dwarf_formref_die(dwarf_attr_integrate(&entry, DW_AT_type, &attribute), &type) == nullptr
               ? std::nullopt
               : std::optional(type);
}

bool is_struct(Dwarf_Die& type) {
    return dwarf_tag(&type) == DW_TAG_structure_type || dwarf_tag(&type) == DW_TAG_class_type;
}

bool is_pointer(Dwarf_Die& type) {
    return dwarf_tag(&type) == DW_TAG_pointer_type || dwarf_tag(&type) == DW_TAG_reference_type;
}

std::uint64_t size_of_type(Dwarf_Die& type) {
    Dwarf_Word bytes = 0;
    return dwarf_aggregate_size(&type, &bytes) == 0 ? bytes : 0;
}

std::optional<std::uint64_t> fixed_address(Dwarf_Die& variable) {
    Dwarf_Attribute location{};
    Dwarf_Attribute indexed{};
    Dwarf_Op* steps = nullptr;
    std::size_t count = 0;
    Dwarf_Addr address = 0;
    if (dwarf_getlocation(dwarf_attr(&variable, DW_AT_location, &location), &steps, &count) != 0 || count != 1) {
        return std::nullopt;
    }
    if (steps->atom == DW_OP_addr) return steps->number;
    const bool is_indexed = steps->atom == DW_OP_addrx && dwarf_getlocation_attr(&location, steps, &indexed) == 0;
    return is_indexed && dwarf_formaddr(&indexed, &address) == 0 ? std::optional(address) : std::nullopt;
}

}  // namespace

DwarfTypes::DwarfTypes(const ElfFile& file, const ElfFile* shared) : file_(file, shared) {
    Dwarf_CU* unit = nullptr;
    Dwarf_Die root{};
    while (file_.dwarf() != nullptr && entries_ < kMaxEntries &&
           dwarf_get_units(file_.dwarf(), unit, &unit, nullptr, nullptr, &root, nullptr) == 0) {
        index(root, 0);
    }
}

void DwarfTypes::index(Dwarf_Die& parent, int depth) {
    for_each_child(parent, [&](Dwarf_Die& entry) {
        const int tag = dwarf_tag(&entry);
        if (tag == DW_TAG_variable) {
            if (const auto address = fixed_address(entry)) variables_[*address] = entry;
        } else if (depth == 0 && is_struct(entry) && dwarf_bytesize(&entry) > 0) {
            auto& known = definitions_.try_emplace(file_.text_of(entry, DW_AT_name), entry).first->second;
            if (known && dwarf_bytesize(&*known) != dwarf_bytesize(&entry)) known.reset();
        } else if ((tag == DW_TAG_namespace || tag == DW_TAG_subprogram) && depth < kMaxScopeDepth) {
            index(entry, depth + 1);
        }
        return ++entries_ < kMaxEntries;
    });
}

/// Without typedefs and qualifiers. A C struct that is only declared here may be defined in another unit.
std::optional<Dwarf_Die> DwarfTypes::defined(Dwarf_Die type) {
    if (dwarf_peel_type(&type, &type) != 0) return std::nullopt;
    if (!is_struct(type) || dwarf_hasattr(&type, DW_AT_declaration) == 0) return type;
    const auto found = definitions_.find(file_.text_of(type, DW_AT_name));
    return found == definitions_.end() ? std::nullopt : found->second;
}

std::optional<Dwarf_Die> DwarfTypes::pointer_at(Dwarf_Die type, std::uint64_t offset, int depth) {
    std::optional<Dwarf_Die> plain = depth < kMaxTypeDepth ? defined(type) : std::nullopt;
    if (!plain) return std::nullopt;
    if (is_pointer(*plain)) return offset == 0 ? plain : std::nullopt;
    if (dwarf_tag(&*plain) == DW_TAG_array_type) {
        std::optional<Dwarf_Die> element = type_of(*plain);
        const std::uint64_t bytes = element ? size_of_type(*element) : 0;
        return bytes == 0 ? std::nullopt : pointer_at(*element, offset % bytes, depth + 1);
    }
    // Skip unions, whose active member is unknown. Empty bases share their offset with a member.
    std::optional<Dwarf_Die> found;
    if (!is_struct(*plain)) return found;
    for_each_child(*plain, [&](Dwarf_Die& member) {
        Dwarf_Attribute attribute{};
        Dwarf_Word start = 0;
        if (dwarf_formudata(dwarf_attr(&member, DW_AT_data_member_location, &attribute), &start) != 0) return true;
        std::optional<Dwarf_Die> inner = start <= offset ? type_of(member) : std::nullopt;
        if (inner && offset - start < size_of_type(*inner)) found = pointer_at(*inner, offset - start, depth + 1);
        return !found && ++entries_ < 2 * kMaxEntries;
    });
    return found;
}

/// Empty for a type without a name.
std::string DwarfTypes::name_of(Dwarf_Die type, int depth) {
    Dwarf_Die plain{};
    if (depth > kMaxTypeDepth || dwarf_peel_type(&type, &plain) != 0) return "";
    if (is_pointer(plain)) {
        const std::optional<Dwarf_Die> target = type_of(plain);
        const std::string name = target ? name_of(*target, depth + 1) : "void";
        return name.empty() ? name : name + '*';
    }
    // `typedef struct {...} name`
    if (file_.text_of(plain, DW_AT_name).empty()) return std::string(file_.text_of(type, DW_AT_name));
    Dwarf_Die* scopes = nullptr;
    const int count = dwarf_getscopes_die(&plain, &scopes);
    const std::unique_ptr<Dwarf_Die, decltype(&std::free)> owner(scopes, std::free);
    std::string name(file_.text_of(plain, DW_AT_name));
    for (int outer = 1; outer < count - 1; outer++) {
        const std::string_view scope = file_.text_of(scopes[outer], DW_AT_name);
        if (!scope.empty()) name.insert(0, std::string(scope) + "::");
    }
    return name.size() > kMaxTypeNameBytes ? "" : name;
}

std::optional<DwarfTypes::Contents> DwarfTypes::variable(std::uint64_t address) {
    const auto found = variables_.find(address);
    const std::optional<Dwarf_Die> type = found == variables_.end() ? std::nullopt : type_of(found->second);
    return type ? std::optional(Contents{*type}) : std::nullopt;
}

std::optional<DwarfTypes::Contents> DwarfTypes::pointee(Contents holder, std::uint64_t offset, std::uint64_t blocks,
                                                        std::uint64_t block_bytes) {
    constexpr std::uint64_t kMaxArrays = 32;  // more oversized blocks than this are likely structs with a tail
    if (holder.is_array) offset %= size_of_type(holder.type);
    std::optional<Dwarf_Die> pointer = pointer_at(holder.type, offset, 0);
    const std::optional<Dwarf_Die> declared = pointer ? type_of(*pointer) : std::nullopt;
    std::optional<Dwarf_Die> type = declared ? defined(*declared) : std::nullopt;
    const std::uint64_t bytes = type ? size_of_type(*type) : 0;
    if (bytes == 0 || bytes > block_bytes || !(is_struct(*type) || is_pointer(*type))) return std::nullopt;
    // The nodes of C++'s containers are linked through a base class, which says nothing of what they hold.
    const std::string name = name_of(*declared, 0);
    if (name.empty() || name.ends_with("_base")) return std::nullopt;
    const bool is_one = block_bytes <= bytes + bytes / 4 + 24;  // allows for size class rounding and a header
    if (is_struct(*type) && is_one) return Contents{*type, false, name};
    if (is_pointer(*type) || (blocks <= kMaxArrays && block_bytes >= 4 * bytes))
        return Contents{*type, true, name + "[]"};
    return std::nullopt;
}

}  // namespace heaptap::looks
