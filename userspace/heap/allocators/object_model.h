// What a heap's walker may know beyond its blocks: their types, which of their words are references, and which of them
// the runtime itself holds. Without it, a census knows only vtables, and takes any word for a pointer.
#pragma once

#include <optional>
#include <span>
#include <string>

#include "base/address_range.h"

namespace heaptap {

/// The process as one pass of a census sees it. Thread-safe.
class HeapView {
  public:
    virtual ~HeapView() = default;

    // These two do not read the process's memory.
    [[nodiscard]] virtual bool is_in_file(std::uint64_t address) const = 0;
    [[nodiscard]] virtual std::optional<AddressRange> block_at(std::uint64_t address) const = 0;

    /// 0 if it cannot be read.
    virtual std::uint64_t word_at(std::uint64_t address) = 0;
    /// Empty unless a printable C string is there.
    virtual std::string name_at(std::uint64_t address) = 0;
};

struct ObjectHeader {
    std::size_t word = 0;    // the header's word index in its block
    std::uint64_t type = 0;  // the address of the runtime's record of its type
};

struct ObjectType {
    std::string name;
    std::uint32_t traits = 0;  // opaque; passed back to `references`
};

struct ObjectReferences {
    std::uint8_t weak_words = 0;  // a bit for each of the block's first words that keeps nothing alive
    bool is_collectable = false;  // the collector holds it if nothing else does, and will free it

    [[nodiscard]] bool is_weak(std::size_t word) const { return word < 8 && (weak_words >> word & 1U) != 0; }
};

/// Applies to the blocks of every heap of the process, since a runtime takes its large objects from malloc. Several
/// threads call it at once.
class ObjectModel {
  public:
    using Words = std::span<const std::uint64_t>;

    virtual ~ObjectModel() = default;

    /// The first place from word `from` on that looks like a header. It is called for every block.
    [[nodiscard]] virtual std::optional<ObjectHeader> find_header(Words block, std::size_t from) const = 0;
    /// A quick check that reads no memory. `read_type` is called once for each address that passes.
    [[nodiscard]] virtual bool may_be_type(const HeapView& heap, std::uint64_t address) const = 0;
    virtual std::optional<ObjectType> read_type(HeapView& heap, std::uint64_t address) const = 0;

    [[nodiscard]] virtual ObjectReferences references(Words block, ObjectHeader header, std::uint32_t traits) const = 0;
    /// How far into a block a reference to its object may point.
    [[nodiscard]] virtual std::uint64_t max_header_bytes() const = 0;

    /// The name of the root that holds collectable objects.
    [[nodiscard]] virtual std::string_view collector() const = 0;
};

}  // namespace heaptap
