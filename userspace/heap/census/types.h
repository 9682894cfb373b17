// Names a block's type from its first words: by a runtime's ObjectModel, or by a C++ vtable's typeinfo, which
// survives stripping.
#pragma once

#include <array>
#include <mutex>
#include <span>
#include <string>
#include <unordered_map>

#include "heap/census/inventory.h"

namespace heaptap::census {

/// Shared by the threads that scan.
class TypeNames final : public HeapView {
  public:
    enum class Source : std::uint8_t { Vtable, Model };

    struct Type {
        GroupId group{};
        std::uint32_t traits = 0;
    };

    TypeNames(MemoryReader& memory, Inventory& inventory);

    /// May be null.
    [[nodiscard]] const ObjectModel* model() const { return inventory_.objects; }
    std::optional<Type> type_at(Source source, std::uint64_t pointer, std::uint32_t heap);

    [[nodiscard]] bool is_in_file(std::uint64_t address) const override {
        return is_near_file_[address >> kNearShift & UINT16_MAX] != 0 && find_containing(files_, address) != nullptr;
    }
    [[nodiscard]] std::optional<AddressRange> block_at(std::uint64_t address) const override;
    std::uint64_t word_at(std::uint64_t address) override {
        return memory_.value_at<std::uint64_t>(address).value_or(0);
    }
    std::string name_at(std::uint64_t address) override;

  private:
    static constexpr unsigned kNearShift = 20;
    // Beyond this many type pointers, blocks with new ones are grouped by size.
    static constexpr std::size_t kMaxPointersTried = 1 << 18;

    std::string class_name(std::uint64_t vtable);

    MemoryReader& memory_;
    Inventory& inventory_;
    std::vector<AddressRange> files_;
    std::vector<std::uint8_t> is_near_file_ = std::vector<std::uint8_t>(UINT16_MAX + 1);  // saves nearly all searches
    std::mutex mutex_;
    std::unordered_map<std::uint64_t, ObjectType> types_;
};

/// One thread's cache in front of TypeNames, so that recently seen types need no lock.
class Typer {
  public:
    struct Answer {
        GroupId group{};
        ObjectReferences references;
    };

    explicit Typer(TypeNames& names) : names_(names), model_(names.model()) {}

    Answer type_of(std::span<const std::uint64_t> words, const BlockSize& size) {
        if (model_ != nullptr) {
            if (const auto answer = object_in(words, size.heap)) return *answer;
        }
        if (words.empty() || !names_.is_in_file(words[0]) || words[0] % 8 != 0) return {size.group};
        const auto type = look_up(TypeNames::Source::Vtable, words[0], size.heap);
        return {type ? type->group : size.group};
    }

  private:
    struct Recent {
        std::uint64_t pointer = 0;
        std::uint32_t heap = 0;
        TypeNames::Source source{};
        std::optional<TypeNames::Type> type;
    };

    std::optional<Answer> object_in(std::span<const std::uint64_t> words, std::uint32_t heap);
    std::optional<TypeNames::Type> look_up(TypeNames::Source source, std::uint64_t pointer, std::uint32_t heap);

    TypeNames& names_;
    const ObjectModel* model_;
    std::array<Recent, 1021> recent_;
};

/// What the start of a block looks like.
Contents contents_of(std::string_view bytes, const BlockIndex& blocks);

}  // namespace heaptap::census
