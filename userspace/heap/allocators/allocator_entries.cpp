#include "heap/allocators/allocator_entries.h"

#include <map>
#include <set>
#include <unordered_map>
#include <unordered_set>

namespace heaptap {
namespace {

constexpr std::size_t kMaxNameLength = 96;
constexpr std::size_t kMaxPrefixes = 64;
// glibc's loader has a malloc of its own for the time before libc is ready, and up to 2.31 exports it.
constexpr std::string_view kLoaderMarker = "_dl_allocate_tls";
constexpr std::array<std::string_view, 9> kNeverReturning = {
    "abort",          "__assert_fail",        "__stack_chk_fail",
    "__cxa_throw",    "__cxa_call_terminate", "__cxa_rethrow",
    "_Unwind_Resume", "_ZSt9terminatev",      "_ZSt17__throw_bad_allocv"};

struct NameHash {
    using is_transparent = void;  // NOLINT(readability-identifier-naming): the name that the library looks for
    std::size_t operator()(std::string_view name) const { return std::hash<std::string_view>()(name); }
};
using Names = std::unordered_set<std::string, NameHash, std::equal_to<>>;

/// An allocator, and the prefix that it has in one file.
struct Match {
    const Allocator* allocator = nullptr;
    std::string_view prefix;
};

template <typename List>
bool is_among(const List& names, std::string_view name) {
    return std::find(names.begin(), names.end(), name) != names.end();
}

void add_entry_names(Names& names, std::string_view prefix, const std::vector<EntryPoints>& groups) {
    for (const EntryPoints& group : groups) {
        for (const std::string& name : group.names) names.insert(std::string(prefix) + name);
    }
}

void add_entry_names(Names& names, Match match) {
    add_entry_names(names, match.prefix, standard_entry_points());
    add_entry_names(names, match.prefix, match.allocator->entry_points);
    add_entry_names(names, "", match.allocator->replacements);
}

std::vector<Match> listed_prefixes() {
    std::vector<Match> candidates;
    // In reverse order, so that the C libraries have the last claim to the unprefixed names.
    for (std::size_t index = known_allocators().size(); index-- > 0;) {
        const Allocator& allocator = known_allocators()[index];
        for (const std::string_view prefix : allocator.prefixes) candidates.push_back({&allocator, prefix});
    }
    return candidates;
}

bool is_c_identifier(std::string_view text) {
    const auto is_allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_'; };
    return !text.starts_with("_Z") && std::all_of(text.begin(), text.end(), is_allowed);
}

// Adds unlisted prefixes that occur before at least two of the allocator's markers.
void add_other_prefixes(const Allocator& allocator, const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                        std::vector<Match>& candidates) {
    std::map<std::string_view, std::set<std::string_view>> markers_by_prefix;
    for_each_function(dynamic_symbols, full_symbols, [&](const SymbolTable& table, const Elf64_Sym& symbol) {
        const std::string_view name = table.name(symbol, kMaxNameLength);
        for (const std::string_view marker : allocator.markers) {
            if (!name.ends_with(marker) || !is_c_identifier(name) || markers_by_prefix.size() > kMaxPrefixes) continue;
            markers_by_prefix[name.substr(0, name.size() - marker.size())].insert(marker);
        }
    });
    for (const auto& [prefix, markers] : markers_by_prefix) {
        if (markers.size() >= 2 && !is_among(allocator.prefixes, prefix)) candidates.push_back({&allocator, prefix});
    }
}

/// The functions of a file that matter to any of the candidates.
class Definitions {
  public:
    Definitions(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                const std::vector<Match>& candidates) {
        Names wanted{std::string(kLoaderMarker)};
        for (const std::string_view name : kNeverReturning) wanted.emplace(name);
        add_entry_names(wanted, "", operator_entry_points());
        for (const Match& match : candidates) {
            add_entry_names(wanted, match);
            wanted.emplace(match.allocator->proxy_marker);
            for (const std::string_view name : match.allocator->markers) wanted.insert(join(match.prefix, name));
        }
        for_each_function(dynamic_symbols, full_symbols, [&](const SymbolTable& table, const Elf64_Sym& symbol) {
            const std::string_view name = table.name(symbol, kMaxNameLength);
            if (name.empty() || !wanted.contains(name)) return;
            Elf64_Sym& kept = symbols_.emplace(name, symbol).first->second;
            if (is_local(kept) && !is_local(symbol)) kept = symbol;
        });
    }

    [[nodiscard]] std::optional<std::uint64_t> address(std::string_view prefix, std::string_view name) const {
        const auto found = symbols_.find(join(prefix, name));
        return found == symbols_.end() ? std::nullopt : std::optional(found->second.st_value);
    }

    [[nodiscard]] bool has_global(std::string_view name) const {
        const auto found = symbols_.find(name);
        return found != symbols_.end() && !is_local(found->second);
    }

    [[nodiscard]] bool has_marker(Match match) const {
        return std::ranges::any_of(match.allocator->markers,
                                   [&](std::string_view name) { return address(match.prefix, name).has_value(); });
    }

  private:
    static std::string join(std::string_view prefix, std::string_view name) { return std::string(prefix).append(name); }

    std::unordered_map<std::string_view, Elf64_Sym> symbols_;
};

bool holds_strings_of(const Allocator& allocator, const FileContents& contents) {
    for (std::string_view rest = allocator.strings; !rest.empty(); rest.remove_prefix(rest.find('|') + 1)) {
        if (!contents.holds_string(rest.substr(0, rest.find('|')))) return false;
    }
    return !allocator.strings.empty();
}

std::vector<const Allocator*> find_by_strings(const FileContents& contents, const std::vector<Match>& matches) {
    std::vector<const Allocator*> found;
    if (!contents.can_map_memory()) return found;
    for (const Allocator& allocator : known_allocators()) {
        const bool has_symbols = std::ranges::count(matches, &allocator, &Match::allocator) != 0;
        if (!has_symbols && holds_strings_of(allocator, contents)) found.push_back(&allocator);
    }
    return found;
}

// The allocator whose own malloc is the function named `malloc`.
const Allocator* owner_of_plain_names(const Definitions& definitions, const std::vector<Match>& matches,
                                      const std::vector<const Allocator*>& without_symbols, bool is_go) {
    const auto plain = definitions.address("", "malloc");
    if (!plain) return nullptr;
    for (const Match& match : matches) {
        if (definitions.address(match.prefix, "malloc") == plain) return match.allocator;
    }
    const bool replaces_malloc = definitions.has_global("malloc") && definitions.has_global("free");
    if (!replaces_malloc || is_go || definitions.has_global(kLoaderMarker)) return nullptr;
    // A stripped program exports the names that its libraries use, and not the allocator's own.
    return without_symbols.size() == 1 ? without_symbols.front() : &unknown_allocator();
}

const Allocator* owner_of_operators(const Allocator* plain_owner, const std::vector<Match>& matches) {
    if (plain_owner != nullptr && !plain_owner->is_c_library) return plain_owner;
    for (const Match& match : matches) {
        if (!match.allocator->is_c_library) return match.allocator;
    }
    return nullptr;
}

std::vector<AllocatorEntry> list_entries(const Definitions& definitions, const std::vector<Match>& matches,
                                         const Allocator* plain_owner, const Allocator* operator_owner) {
    std::vector<AllocatorEntry> entries;
    std::set<std::uint64_t> taken;
    const auto add = [&](Match match, std::span<const EntryPoints> groups, bool is_operator = false) {
        if (match.allocator == nullptr) return;
        for (const EntryPoints& group : groups) {
            for (const std::string& name : group.names) {
                const auto address = definitions.address(match.prefix, name);
                if (!address || !taken.insert(*address).second) continue;
                entries.push_back({match.allocator, std::string(match.prefix), std::string(match.prefix) + name,
                                   *address, group.signature, is_among(match.allocator->leaves, name), is_operator});
            }
        }
    };
    const auto add_standard = [&](std::span<const EntryPoints> groups) {
        add({plain_owner, ""}, groups);
        for (const Match& match : matches) {
            if (!match.prefix.empty()) add(match, groups);
        }
    };
    const std::span<const EntryPoints> standard = standard_entry_points();
    constexpr std::size_t kMallocAndFree = 2;
    add_standard(standard.first(kMallocAndFree));
    add({operator_owner, ""}, operator_entry_points(), true);
    add_standard(standard.subspan(kMallocAndFree));
    for (const Match& match : matches) add(match, match.allocator->entry_points);
    if (plain_owner != nullptr) add({plain_owner, ""}, plain_owner->replacements);
    return entries;
}

}  // namespace

FoundAllocators find_allocators(const SymbolTable& dynamic_symbols, const SymbolTable& full_symbols,
                                const FileContents& contents, bool is_go) {
    std::vector<Match> matches = listed_prefixes();
    for (const Allocator& allocator : known_allocators()) {
        if (allocator.has_any_prefix) add_other_prefixes(allocator, dynamic_symbols, full_symbols, matches);
    }
    const Definitions definitions(dynamic_symbols, full_symbols, matches);
    std::erase_if(matches, [&](const Match& match) { return !definitions.has_marker(match); });

    FoundAllocators found{.without_symbols = find_by_strings(contents, matches)};
    const auto is_proxy = [&](const Allocator& allocator) { return definitions.has_global(allocator.proxy_marker); };
    const auto proxy = std::ranges::find_if(known_allocators(), is_proxy);
    if (matches.empty() && found.without_symbols.empty() && proxy != known_allocators().end())
        return {.all = {&*proxy}, .owner_of_malloc = &*proxy};

    const Allocator* plain_owner = owner_of_plain_names(definitions, matches, found.without_symbols, is_go);
    found.owner_of_malloc = plain_owner;
    found.all = found.without_symbols;
    for (const Match& match : matches) found.all.push_back(match.allocator);
    if (plain_owner == &unknown_allocator()) found.all.push_back(plain_owner);
    const Allocator* operator_owner = owner_of_operators(plain_owner, matches);
    found.has_lone_operators = operator_owner == nullptr;
    found.entries = list_entries(definitions, matches, plain_owner,
                                 found.has_lone_operators ? &unknown_allocator() : operator_owner);
    for (const std::string_view name : kNeverReturning) {
        if (const auto address = definitions.address("", name)) found.never_returning.push_back(*address);
    }
    return found;
}

bool is_entry_name(std::string_view name) {
    static const Names names = [] {
        Names all;
        add_entry_names(all, "", operator_entry_points());
        for (const Match& match : listed_prefixes()) add_entry_names(all, match);
        return all;
    }();
    return names.contains(name);
}

bool never_returns(std::string_view name) { return is_among(kNeverReturning, name); }

}  // namespace heaptap
