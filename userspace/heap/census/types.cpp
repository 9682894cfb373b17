#include "heap/census/types.h"

#include <cstring>

#include "binary/symbols/demangle.h"

namespace heaptap::census {
namespace {

constexpr std::size_t kMaxMangledBytes = 2048;
constexpr std::size_t kMaxTypeBytes = 512;
constexpr std::uint64_t kNameField = 24;  // of a Python type

bool is_printable(char letter) { return letter >= ' ' && letter <= '~'; }

/// make_shared puts the object into its control block, whose type has the object's as its first argument.
std::string_view without_control_block(std::string_view type) {
    for (const std::string_view prefix : {"std::_Sp_counted_ptr_inplace<", "std::__1::__shared_ptr_emplace<"}) {
        if (!type.starts_with(prefix)) continue;
        int depth = 0;
        for (std::size_t at = prefix.size(); at < type.size(); at++) {
            if (type[at] == ',' && depth == 0) return type.substr(prefix.size(), at - prefix.size());
            if (type[at] == '<' || type[at] == '(') depth++;
            if (type[at] == '>' || type[at] == ')') depth--;
        }
    }
    return type;
}

}  // namespace

TypeNames::TypeNames(MemoryReader& memory, Inventory& inventory) : memory_(memory), inventory_(inventory) {
    for (const Mapping& mapping : memory.mappings()) {
        if (mapping.inode == 0 || mapping.shared) continue;
        if (files_.empty() || files_.back().end != mapping.start) files_.push_back({mapping.start, mapping.end});
        files_.back().end = mapping.end;
    }
    has_python_ = std::ranges::count(inventory.heaps, "pymalloc", &Heap::allocator) != 0;
}

bool TypeNames::may_be_python_type(std::uint64_t address) const {
    constexpr std::uint64_t kSmallestType = 400;
    if (is_in_file(address)) return true;
    const BlockIndex& blocks = inventory_.blocks;
    const BlockId block = blocks.find(address);
    if (block == kNoBlock || blocks.size(block).usable < kSmallestType) return false;
    return address - blocks.start(block) == 16 || address - blocks.start(block) == 32;
}

std::string TypeNames::name_at(std::uint64_t address) {
    constexpr std::uint64_t kStep = 128;  // aligned, so that no read crosses into a page that the name does not reach
    std::string name;
    while (name.size() < kMaxMangledBytes) {
        std::string part(kStep - address % kStep, '\0');
        if (memory_.read(address, std::as_writable_bytes(std::span(part))) != MemoryReader::Result::Read) break;
        for (const char letter : part) {
            if (letter == '\0') return name;
            if (!is_printable(letter) && letter > 0) return {};
            name += letter;
        }
        address += part.size();
    }
    return {};
}

// Itanium C++ ABI, 2.5.2 and 2.9.5: before a vtable's functions come the offset to the top of the object and its
// type_info, which has a vtable of its own and then the mangled name.
std::string TypeNames::class_name(std::uint64_t vtable) {
    using Pair = std::array<std::uint64_t, 2>;
    const auto head = memory_.value_at<Pair>(vtable - sizeof(Pair));
    if (!head || head->front() != 0 || !is_in_file(head->back())) return {};
    const auto info = memory_.value_at<Pair>(head->back());
    if (!info || !is_in_file(info->front()) || !is_in_file(info->back())) return {};
    std::string mangled = name_at(info->back());
    if (mangled.starts_with('*')) mangled.erase(0, 1);  // GCC's mark on a type of one file
    // A single letter would pass for a built-in type.
    if (mangled.size() < 2 || std::string_view("123456789NSZ").find(mangled[0]) == std::string_view::npos) return {};
    constexpr std::string_view kPrefix = "typeinfo name for ";
    const std::string name = demangle("_ZTS" + mangled);
    if (!name.starts_with(kPrefix)) return {};
    return std::string(without_control_block(std::string_view(name).substr(kPrefix.size())));
}

// The type of a type is a metaclass, and so on to `type`, which is its own.
std::string TypeNames::python_name(std::uint64_t type) {
    constexpr int kMaxMetaclasses = 4;
    constexpr std::uint64_t kTypeField = 8;
    std::uint64_t object = type;
    for (int depth = 0; depth < kMaxMetaclasses && may_be_python_type(object); depth++) {
        const std::uint64_t its_type = word_at(object + kTypeField);
        if (its_type == object)
            return name_at(word_at(object + kNameField)) == "type" ? name_at(word_at(type + kNameField)) : "";
        object = its_type;
    }
    return {};
}

bool TypeNames::is_weak_reference(std::uint64_t type) {
    constexpr int kMaxBases = 4;
    constexpr std::uint64_t kBaseField = 256;
    constexpr std::array<std::string_view, 6> kNames{
        "weakref.ReferenceType", "weakref.ProxyType", "weakref.CallableProxyType", "weakref", "weakproxy",
        "weakcallableproxy"};  // from 3.10, and before
    for (int depth = 0; depth < kMaxBases && type != 0; depth++, type = word_at(type + kBaseField)) {
        if (std::ranges::count(kNames, name_at(word_at(type + kNameField))) != 0) return true;
    }
    return false;
}

std::optional<TypeNames::Type> TypeNames::type_at(Language language, std::uint64_t pointer, std::uint32_t heap) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t key = pointer | raw(language);  // the pointer is aligned
    auto known = names_.find(key);
    if (known == names_.end()) {
        if (names_.size() == kMaxPointersTried) return std::nullopt;
        const std::string name = language == Language::Cpp ? class_name(pointer) : python_name(pointer);
        const bool is_weak = language == Language::Python && !name.empty() && is_weak_reference(pointer);
        known = names_.emplace(key, Known{name.substr(0, kMaxTypeBytes), is_weak}).first;
    }
    const auto group = known->second.name.empty() ? std::nullopt : inventory_.groups.of_type(heap, known->second.name);
    return group ? std::optional(Type{*group, known->second.is_weak_reference}) : std::nullopt;
}

std::optional<TypeNames::Type> Typer::look_up(TypeNames::Language language, std::uint64_t pointer, std::uint32_t heap) {
    Recent& recent = recent_[(pointer / 8 + heap) % recent_.size()];
    if (recent.pointer == pointer && recent.heap == heap && recent.language == language) return recent.type;
    if (language == TypeNames::Language::Python && !names_.may_be_python_type(pointer)) return std::nullopt;
    recent = {pointer, heap, language, names_.type_at(language, pointer, heap)};
    return recent.type;
}

// An object begins with its count of references and its type. Before it may lie the collector's links, and before
// those, from 3.11, pointers to its attributes.
std::optional<Typer::Answer> Typer::python_object(std::span<const std::uint64_t> words, std::uint32_t heap) {
    for (std::size_t at = 0; at <= 4 && at + 1 < words.size(); at += 2) {
        const bool is_count = static_cast<std::uint32_t>(words[at]) != 0 && (words[at] >> 32U & 0xffff) == 0;
        if (!is_count || words[at + 1] == 0 || words[at + 1] % 8 != 0) continue;
        if (const auto type = look_up(TypeNames::Language::Python, words[at + 1], heap)) {
            return Answer{type->group, at == 0 ? std::nullopt : std::optional<std::uint8_t>(at - 2),
                          type->is_weak_reference};
        }
    }
    return std::nullopt;
}

std::string_view shape_of(std::string_view bytes, const BlockIndex& blocks) {
    constexpr std::size_t kShortestText = 8;
    if (bytes.find_first_not_of('\0') == std::string_view::npos) return "zeros";
    const auto letters = std::ranges::count_if(bytes, [](char each) { return is_printable(each) || each == '\n'; });
    const std::string_view string = bytes.substr(0, bytes.find('\0'));
    if (4 * letters >= 3 * std::ssize(bytes)) return "text";
    if (string.size() >= kShortestText && std::ranges::all_of(string, is_printable)) return "text";
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[at], sizeof word);
        if (blocks.find(word) != kNoBlock) return "pointers";
    }
    return {};
}

}  // namespace heaptap::census
