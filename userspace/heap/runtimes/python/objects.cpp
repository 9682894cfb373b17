// An object begins with its reference count and its type. Before it may lie the collector's two links, and before
// those, from 3.11, two pointers to its attributes: Include/object.h, Include/internal/pycore_gc.h.
#include <algorithm>

#include "heap/runtimes/python/python.h"

namespace heaptap::python {
namespace {

constexpr std::uint32_t kWeakReferenceTrait = 1;
constexpr std::size_t kMaxWordsBeforeObject = 4;
// Offsets in PyTypeObject.
constexpr std::uint64_t kTypeOffset = 8;
constexpr std::uint64_t kNameOffset = 24;
constexpr std::uint64_t kBaseOffset = 256;

std::string name_of_type(HeapView& heap, std::uint64_t type) { return heap.name_at(heap.word_at(type + kNameOffset)); }

bool is_weak_reference(HeapView& heap, std::uint64_t type) {
    constexpr int kMaxBases = 4;
    constexpr std::array<std::string_view, 6> kNames{
        "weakref.ReferenceType", "weakref.ProxyType", "weakref.CallableProxyType", "weakref", "weakproxy",
        "weakcallableproxy"};  // three names from 3.10, then three older ones
    for (int depth = 0; depth < kMaxBases && type != 0; depth++, type = heap.word_at(type + kBaseOffset)) {
        if (std::ranges::count(kNames, name_of_type(heap, type)) != 0) return true;
    }
    return false;
}

class Objects final : public ObjectModel {
  public:
    [[nodiscard]] std::optional<ObjectHeader> find_header(Words block, std::size_t from) const override {
        for (std::size_t at = from + from % 2; at <= kMaxWordsBeforeObject && at + 1 < block.size(); at += 2) {
            const bool is_count = static_cast<std::uint32_t>(block[at]) != 0 && (block[at] >> 32U & 0xffff) == 0;
            if (is_count && block[at + 1] != 0 && block[at + 1] % 8 == 0) return ObjectHeader{at, block[at + 1]};
        }
        return std::nullopt;
    }

    [[nodiscard]] bool may_be_type(const HeapView& heap, std::uint64_t address) const override {
        constexpr std::uint64_t kSmallestType = 400;
        if (heap.is_in_file(address)) return true;
        const std::optional<AddressRange> block = heap.block_at(address);
        return block && size_of(*block) >= kSmallestType &&
               (address == block->start + 16 || address == block->start + 32);
    }

    // The type of a type is a metaclass, and so on up to `type`, which is its own type.
    std::optional<ObjectType> read_type(HeapView& heap, std::uint64_t address) const override {
        constexpr int kMaxMetaclasses = 4;
        std::uint64_t object = address;
        for (int depth = 0; depth < kMaxMetaclasses && may_be_type(heap, object); depth++) {
            const std::uint64_t its_type = heap.word_at(object + kTypeOffset);
            if (std::exchange(object, its_type) != its_type) continue;
            if (name_of_type(heap, object) != "type") break;
            return ObjectType{name_of_type(heap, address), is_weak_reference(heap, address) ? kWeakReferenceTrait : 0};
        }
        return std::nullopt;
    }

    // Neither the collector's links nor the first field of a weak reference keep anything alive.
    [[nodiscard]] ObjectReferences references(Words block, ObjectHeader header, std::uint32_t traits) const override {
        if (header.word == 0) return {};
        const std::size_t links = header.word - 2;
        const unsigned weak_words = (traits & kWeakReferenceTrait) != 0 ? 0b10011 : 0b11;
        return {static_cast<std::uint8_t>(weak_words << links), block[links] != 0};
    }

    [[nodiscard]] std::uint64_t max_header_bytes() const override { return 8 * kMaxWordsBeforeObject; }
    [[nodiscard]] std::string_view collector() const override { return "Python's garbage collector"; }
};

}  // namespace

const ObjectModel& object_model() {
    static const Objects kObjects;
    return kObjects;
}

}  // namespace heaptap::python
