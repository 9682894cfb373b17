#include "heap/census/types.h"

#include <cstring>

#include "binary/symbols/demangle.h"

namespace heaptap::census {
namespace {

constexpr std::size_t kMaxMangledBytes = 2048;
constexpr std::size_t kMaxTypeBytes = 512;

bool is_printable(char letter) { return letter >= ' ' && letter <= '~'; }

/// make_shared puts the object inside its control block, whose first template argument is the object's type.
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
        const std::uint64_t first = mapping.start >> kNearShift;
        for (std::uint64_t part = first; part <= std::min(mapping.end >> kNearShift, first + UINT16_MAX); part++)
            is_near_file_[part & UINT16_MAX] = 1;
    }
}

std::optional<AddressRange> TypeNames::block_at(std::uint64_t address) const {
    const BlockIndex& blocks = inventory_.blocks;
    const BlockId block = blocks.find(address);
    return block == kNoBlock ? std::nullopt : std::optional(AddressRange{blocks.start(block), blocks.end(block)});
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
    if (mangled.starts_with('*')) mangled.erase(0, 1);  // GCC's marker for a type with internal linkage
    // A single letter would pass for a built-in type.
    if (mangled.size() < 2 || std::string_view("123456789NSZ").find(mangled[0]) == std::string_view::npos) return {};
    constexpr std::string_view kPrefix = "typeinfo name for ";
    const std::string name = demangle("_ZTS" + mangled);
    if (!name.starts_with(kPrefix)) return {};
    return std::string(without_control_block(std::string_view(name).substr(kPrefix.size())));
}

std::optional<TypeNames::Type> TypeNames::type_at(Source source, std::uint64_t pointer, std::uint32_t heap) {
    const std::scoped_lock lock(mutex_);
    const std::uint64_t key = pointer | raw(source);  // the pointer is aligned
    auto known = types_.find(key);
    if (known == types_.end()) {
        if (types_.size() == kMaxPointersTried) return std::nullopt;
        ObjectType type = source == Source::Vtable ? ObjectType{class_name(pointer)}
                                                   : model()->read_type(*this, pointer).value_or(ObjectType());
        type.name.resize(std::min(type.name.size(), kMaxTypeBytes));
        known = types_.emplace(key, std::move(type)).first;
    }
    const auto group = known->second.name.empty() ? std::nullopt : inventory_.groups.of_type(heap, known->second.name);
    return group ? std::optional(Type{*group, known->second.traits}) : std::nullopt;
}

[[gnu::noinline]] std::optional<TypeNames::Type> Typer::look_up(TypeNames::Source source, std::uint64_t pointer,
                                                                std::uint32_t heap) {
    Recent& recent = recent_[(pointer / 8 + heap) % recent_.size()];
    if (recent.pointer == pointer && recent.heap == heap && recent.source == source) return recent.type;
    if (source == TypeNames::Source::Model && !model_->may_be_type(names_, pointer)) return std::nullopt;
    recent = {pointer, heap, source, names_.type_at(source, pointer, heap)};
    return recent.type;
}

[[gnu::noinline]] std::optional<Typer::Answer> Typer::object_in(std::span<const std::uint64_t> words,
                                                                std::uint32_t heap) {
    for (auto header = model_->find_header(words, 0); header; header = model_->find_header(words, header->word + 1)) {
        if (const auto type = look_up(TypeNames::Source::Model, header->type, heap))
            return Answer{type->group, model_->references(words, *header, type->traits)};
    }
    return std::nullopt;
}

Contents contents_of(std::string_view bytes, const BlockIndex& blocks) {
    constexpr std::size_t kShortestText = 8;
    if (bytes.find_first_not_of('\0') == std::string_view::npos) return Contents::Zeros;
    const auto letters = std::ranges::count_if(bytes, [](char each) { return is_printable(each) || each == '\n'; });
    const std::string_view string = bytes.substr(0, bytes.find('\0'));
    if (4 * letters >= 3 * std::ssize(bytes)) return Contents::Text;
    if (string.size() >= kShortestText && std::ranges::all_of(string, is_printable)) return Contents::Text;
    for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
        std::uint64_t word = 0;
        std::memcpy(&word, &bytes[at], sizeof word);
        if (blocks.find(word) != kNoBlock) return Contents::Pointers;
    }
    return Contents::Unknown;
}

}  // namespace heaptap::census
