#include "probes/allocator_entries.h"

#include <set>
#include <unordered_map>

namespace heaptap {
namespace {

constexpr std::size_t kMaxNameLength = 64;
// glibc's loader has a malloc of its own for the time before libc is ready, and up to 2.31 exports it.
constexpr std::string_view kLoaderMarker = "_dl_allocate_tls";

bool is_among(const std::vector<std::string_view>& names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

/// The functions of a file that the table of allocators mentions.
class Definitions {
  public:
    Definitions(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols) {
        for_each_function(dynamic_symbols, full_symbols,
                          [&](const SymbolTable& table, const Elf64_Sym& symbol) { add(table, symbol); });
    }

    [[nodiscard]] std::optional<std::uint64_t> address(std::string_view prefix, std::string_view name) const {
        const auto found = symbols_.find(std::string(prefix).append(name));
        return found == symbols_.end() ? std::nullopt : std::optional(found->second.st_value);
    }

    [[nodiscard]] bool has_global(std::string_view name) const {
        const auto found = symbols_.find(name);
        return found != symbols_.end() && !is_local(found->second);
    }

  private:
    using Names = std::set<std::string, std::less<>>;

    static Names list_wanted_names() {
        Names names{std::string(kLoaderMarker)};
        const auto add_names = [&](std::string_view prefix, const std::vector<std::string_view>& suffixes) {
            for (const std::string_view suffix : suffixes) names.insert(std::string(prefix).append(suffix));
        };
        for (const EntryPoints& group : operator_entry_points()) add_names("", group.names);
        for (const Allocator& allocator : known_allocators()) {
            for (const std::string_view prefix : allocator.prefixes) {
                add_names(prefix, allocator.markers);
                for (const EntryPoints& group : standard_entry_points()) add_names(prefix, group.names);
                for (const EntryPoints& group : allocator.entry_points) add_names(prefix, group.names);
            }
        }
        return names;
    }

    void add(const SymbolTable& table, const Elf64_Sym& symbol) {
        static const Names wanted = list_wanted_names();
        const std::string_view name = table.name(symbol, kMaxNameLength);
        if (name.empty() || !wanted.contains(name)) return;
        Elf64_Sym& kept = symbols_.emplace(name, symbol).first->second;
        if (is_local(kept) && !is_local(symbol)) kept = symbol;
    }

    std::unordered_map<std::string_view, Elf64_Sym> symbols_;
};

struct Match {
    const Allocator* allocator;
    std::string_view prefix;
};

std::vector<Match> match_markers(const Definitions& definitions) {
    std::vector<Match> matches;
    for (const Allocator& allocator : known_allocators()) {
        for (const std::string_view prefix : allocator.prefixes) {
            const auto is_defined = [&](std::string_view name) {
                return definitions.address(prefix, name).has_value();
            };
            if (std::any_of(allocator.markers.begin(), allocator.markers.end(), is_defined)) {
                matches.push_back({&allocator, prefix});
            }
        }
    }
    return matches;
}

// The first allocator whose own malloc is the function named `malloc`.
const Allocator* owner_of_plain_names(const Definitions& definitions, const std::vector<Match>& matches, bool is_go) {
    const auto plain = definitions.address("", "malloc");
    if (!plain) return nullptr;
    for (const Match& match : matches) {
        if (definitions.address(match.prefix, "malloc") == plain) return match.allocator;
    }
    const bool replaces_malloc = definitions.has_global("malloc") && definitions.has_global("free");
    return replaces_malloc && !is_go && !definitions.has_global(kLoaderMarker) ? &unknown_allocator() : nullptr;
}

const Allocator* owner_of_operators(const Allocator* plain_owner, const std::vector<Match>& matches) {
    if (plain_owner != nullptr && plain_owner->defines_operators) return plain_owner;
    for (const Match& match : matches) {
        if (match.allocator->defines_operators) return match.allocator;
    }
    return nullptr;
}

}  // namespace

std::vector<AllocatorEntry> find_allocator_entries(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                                                   bool is_go) {
    const Definitions definitions(dynamic_symbols, full_symbols);
    const std::vector<Match> matches = match_markers(definitions);
    std::vector<AllocatorEntry> entries;
    std::set<std::uint64_t> taken;
    const auto add = [&](Match match, std::span<const EntryPoints> groups, bool is_operator = false) {
        if (match.allocator == nullptr) return;
        for (const EntryPoints& group : groups) {
            for (const std::string_view name : group.names) {
                const auto address = definitions.address(match.prefix, name);
                if (!address || !taken.insert(*address).second) continue;
                entries.push_back({match.allocator, std::string(match.prefix).append(name), *address, group.signature,
                                   is_among(match.allocator->leaves, name), is_operator});
            }
        }
    };
    const Allocator* plain_owner = owner_of_plain_names(definitions, matches, is_go);
    const auto add_standard = [&](std::span<const EntryPoints> groups) {
        add({plain_owner, ""}, groups);
        for (const Match& match : matches) {
            if (!match.prefix.empty()) add(match, groups);
        }
    };
    const std::span<const EntryPoints> standard = standard_entry_points();
    constexpr std::size_t kMallocAndFree = 2;
    add_standard(standard.first(kMallocAndFree));
    add({owner_of_operators(plain_owner, matches), ""}, operator_entry_points(), true);
    add_standard(standard.subspan(kMallocAndFree));
    for (const Match& match : matches) add(match, match.allocator->entry_points);
    return entries;
}

}  // namespace heaptap
