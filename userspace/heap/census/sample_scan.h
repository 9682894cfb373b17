// Reads every block of a heap of which only a sample has vertices, and keeps the pointers that lead into the sample.
//
// The few blocks between a root and a large container are seldom in a sample. But they, or what they point to, look
// unlike the rest. So the first blocks of each shape, and the first with each kind of link, are given vertices too, as
// connectors.
#pragma once

#include "heap/census/graph.h"

namespace heaptap::census {

/// What a block looks like: its group, and which of its first words are pointers.
struct Shape {
    static constexpr std::size_t kWords = 16;  // the last stands for all later ones

    GroupId group{};
    std::uint16_t pointers = 0;

    static std::uint8_t place_of(std::size_t word) { return std::min(word, kWords - 1); }
    void add_pointer(std::size_t word) { pointers |= 1U << place_of(word); }
    [[nodiscard]] std::uint32_t bits() const { return std::uint32_t{raw(group)} << 16U | pointers; }
    bool operator==(const Shape&) const = default;
};

/// A pointer from any block to one that has a vertex.
struct Link {
    static constexpr std::uint64_t kMaxTargetWord = 127;

    std::uint64_t source_in_words : 53;
    std::uint64_t source_word : 4;  // where the pointer lies, as Shape counts
    std::uint64_t target_word : 7;  // where it points
    Shape shape;                    // of the source
    Edge edge;

    [[nodiscard]] std::uint64_t source() const { return std::uint64_t{source_in_words} * 8; }
};

/// A pointer in a sampled block, to any block.
struct SampledPointer {
    std::uint64_t address = 0;
    BlockId source = kNoBlock;
    GroupId target{};  // the size class
    std::uint8_t word = 0;
    bool has_target = false;
};

/// What the pointers of one field of one struct have in common.
inline std::uint64_t field_of(Shape shape, std::size_t word, GroupId target) {
    return std::uint64_t{shape.bits()} << 32U | word << 16U | raw(target);
}

struct SampleLinks {
    explicit SampleLinks(MemoryBudget& budget) : links(budget), shapes(budget), pointers(budget) {}

    FlatArray<Link> links;  // in no order
    std::size_t first_of_last_reading = 0;
    FlatArray<Shape> shapes;  // of each vertex
    FlatArray<SampledPointer> pointers;
    BlockId first_connector = 0;
    bool has_unread_blocks = false;
};

/// Walks and reads the heaps once more, into `latest`. Call it twice: the first reading finds the connectors, and the
/// second the links to them, and those that a moving pointer hid from the first. Throws OverLimit.
void scan_sample(const Pass& pass, const Layouts& layouts, Inventory& inventory, Graph& graph, SampleLinks& links,
                 Inventory& latest);

}  // namespace heaptap::census
