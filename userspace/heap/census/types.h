// Names a block's type from its first words: a C++ vtable's typeinfo, or CPython's ob_type. Both survive stripping.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "heap/census/inventory.h"

namespace heaptap::census {

/// Shared by the threads that scan.
class TypeNames {
  public:
    enum class Language : std::uint8_t { Cpp, Python };

    struct Type {
        GroupId group{};
        bool is_weak_reference = false;
    };

    TypeNames(MemoryReader& memory, Inventory& inventory);

    [[nodiscard]] bool has_python() const { return has_python_; }
    /// How far into a block a pointer to its object may point: past tag bits, or past what precedes a Python object.
    [[nodiscard]] std::uint64_t header_bytes() const { return has_python_ ? 32 : 7; }
    /// Whether there could be a vtable or a type object at this address. It reads nothing.
    [[nodiscard]] bool is_in_file(std::uint64_t address) const { return find_containing(files_, address) != nullptr; }
    [[nodiscard]] bool may_be_python_type(std::uint64_t address) const;
    std::optional<Type> type_at(Language language, std::uint64_t pointer, std::uint32_t heap);

  private:
    static constexpr std::size_t kMaxPointersTried = 1 << 18;

    struct Known {
        std::string name;
        bool is_weak_reference = false;
    };

    std::string class_name(std::uint64_t vtable);
    std::string python_name(std::uint64_t type);
    bool is_weak_reference(std::uint64_t type);
    std::string name_at(std::uint64_t address);
    std::uint64_t word_at(std::uint64_t address) { return memory_.value_at<std::uint64_t>(address).value_or(0); }

    MemoryReader& memory_;
    Inventory& inventory_;
    std::vector<AddressRange> files_;
    bool has_python_ = false;
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, Known> names_;
};

/// One thread's view, which needs no lock for a type that it has met lately.
class Typer {
  public:
    struct Answer {
        GroupId group{};
        /// Where the two links lie that chain all of Python's containers together, if it has them.
        std::optional<std::uint8_t> collector_word;
        bool is_weak_reference = false;  // of Python's: the word after its type keeps nothing alive
    };

    explicit Typer(TypeNames& names) : names_(names) {}

    Answer type_of(std::span<const std::uint64_t> words, const BlockSize& size) {
        if (names_.has_python()) {
            if (const auto answer = python_object(words, size.heap)) return *answer;
        }
        if (words.empty() || words[0] % 8 != 0 || !names_.is_in_file(words[0])) return {size.group};
        const auto type = look_up(TypeNames::Language::Cpp, words[0], size.heap);
        return {type ? type->group : size.group};
    }

  private:
    struct Recent {
        std::uint64_t pointer = 0;
        std::uint32_t heap = 0;
        TypeNames::Language language{};
        std::optional<TypeNames::Type> type;
    };

    std::optional<Answer> python_object(std::span<const std::uint64_t> words, std::uint32_t heap);
    std::optional<TypeNames::Type> look_up(TypeNames::Language language, std::uint64_t pointer, std::uint32_t heap);

    TypeNames& names_;
    std::array<Recent, 1021> recent_;
};

/// "text", "zeros" or "pointers", if that describes the start of a block; else empty.
std::string_view shape_of(std::string_view bytes, const BlockIndex& blocks);

}  // namespace heaptap::census
