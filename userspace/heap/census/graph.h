// The blocks' types, and the pointers between them.
#pragma once

#include <array>
#include <cstdint>

#include "heap/census/address_space.h"
#include "heap/census/pointers.h"

namespace heaptap::census {

/// How strongly a pointer suggests ownership of its target. The strongest comes first.
enum class Strength : std::uint8_t {
    Start,
    Interior,  // as in an intrusive container; but may also be a cursor, or a number that looks like a pointer
    Recent,    // new in the last reading, and from a block that may have been freed and split since the walk
    Weak,      // often stale: it has tag bits, or points at the next chunk's header
};

/// A pointer to a block.
struct Edge {
    static constexpr unsigned kStrengthShift = 28;
    static constexpr std::uint32_t kLast = 1U << 30U;  // set on a block's last edge

    std::uint32_t bits = 0;

    static Edge to(BlockId target, Strength strength) {
        return {target | std::uint32_t{raw(strength)} << kStrengthShift};
    }
    [[nodiscard]] BlockId target() const { return bits & (kMaxBlocks - 1); }
    [[nodiscard]] Strength strength() const { return static_cast<Strength>(bits >> kStrengthShift & 3U); }
};
static_assert(kMaxBlocks == 1U << Edge::kStrengthShift);

/// The per-block state for marking, kept together for cache locality.
struct Vertex {
    static constexpr std::uint32_t kInList = 1U << 31U;
    static constexpr std::uint32_t kSecondList = 1U << 30U;

    /// 0: no edges. One edge: its bits, with Edge::kLast. More: kInList, and their position in one of the edge lists.
    std::uint32_t edges;
    std::uint32_t node;  // in the tree of holders; 0 until it is reached
    GroupId group;
    bool is_table : 1;             // the allocator's own, so its pointers keep nothing alive
    bool is_collectable : 1;       // a runtime's collector will free it if it is garbage
    bool is_unread : 1;            // partly unreadable: swapped out, or missing from a core
    bool is_changed : 1;           // allocated, written to or freed during the look
    bool is_orphan : 1;            // a block that was freed or resized during the look pointed to it
    bool is_stale : 1;             // its edges must be read again, whatever its checksum
    bool is_freed : 1;             // not counted, and its edges are not followed
    bool is_kept : 1;              // assigned to a path of the previous look, and not yet reached
    bool is_shared : 1;            // another root reaches it too
    bool is_seen : 1;              // scratch flag for the current traversal
    bool has_unlisted_source : 1;  // in a sample: a block points to it, and no edge says so
};

inline std::uint32_t checksum_of(std::uint64_t sum_of_words) { return sum_of_words * 0x9e3779b97f4a7c15 >> 32U; }

/// A pointer to an address at which the walk saw no block start. The next walk may find a block there.
struct [[gnu::packed, gnu::aligned(4)]] LoosePointer {
    std::uint64_t address;
    BlockId source;
};

struct ExtraEdge {
    BlockId source;
    Edge edge;
};

/// Two threads append to these at once, so each has a cache line of its own.
struct alignas(128) EdgeList : FlatArray<Edge> {
    using FlatArray::FlatArray;
};

struct Graph {
    static constexpr std::size_t kThreads = 2;

    explicit Graph(MemoryBudget& budget)
        : vertices(budget), checksums(budget), lists{EdgeList(budget), EdgeList(budget)}, loose(budget) {}

    /// `pointer`, without its tag bits, must point into `target`.
    [[nodiscard]] std::optional<Edge> edge_to(const BlockIndex& blocks, BlockId target, Pointer pointer) const {
        const std::uint64_t address = blocks.without_tag(pointer.value);
        const std::uint64_t offset = address - blocks.start(target);
        if (pointer.form == Pointer::Form::Packed) {
            if (offset != 0) return std::nullopt;
            return Edge::to(target, address > UINT32_MAX ? Strength::Interior : Strength::Weak);
        }
        if (pointer.form == Pointer::Form::Weak || address != pointer.value) return Edge::to(target, Strength::Weak);
        if (offset == 0) return Edge::to(target, Strength::Start);
        // glibc's free-list links point at a chunk's header, whose first word is the last word of the previous block.
        // Such links remain, stale, in blocks that are allocated again.
        const BlockSize& size = blocks.size(target);
        if (size.stride == size.usable + 8 && offset + 8 == size.usable) return Edge::to(target, Strength::Weak);
        return Edge::to(target, offset <= header_bytes ? Strength::Start : Strength::Interior);
    }

    /// Gives `vertex` the edges from `first` to the end of a list. There must be at least one.
    void close_list(Vertex& vertex, std::size_t list, std::uint32_t first) {
        EdgeList& edges = lists[list];
        if (edges.size() > Vertex::kSecondList) throw OverLimit();
        edges.back().bits |= Edge::kLast;
        vertex.edges = edges.size() == first + 1 ? edges.pop_back().bits
                                                 : Vertex::kInList | (list == 0 ? 0 : Vertex::kSecondList) | first;
    }

    /// Sorts `extra`, and adds it to the edges that its sources have.
    void add_edges(FlatArray<ExtraEdge>& extra);

    [[nodiscard]] Edge* list_of(const Vertex& vertex) const {
        return &lists[(vertex.edges & Vertex::kSecondList) != 0 ? 1 : 0][vertex.edges & (Vertex::kSecondList - 1)];
    }

    template <typename Visit>
    void for_each_edge(const Vertex& vertex, const Visit& visit) const {
        if (vertex.edges == 0) return;
        if ((vertex.edges & Vertex::kInList) == 0) return visit(Edge{vertex.edges});
        constexpr std::ptrdiff_t kAhead = 24;  // prefetch distance: a large table's targets are scattered
        const Edge* first = list_of(vertex);
        const Edge* end = lists[(vertex.edges & Vertex::kSecondList) != 0 ? 1 : 0].end();
        for (const Edge* edge = first;; edge++) {
            if (edge - first > 4 && end - edge > kAhead) __builtin_prefetch(&vertices[edge[kAhead].target()]);
            visit(*edge);
            if ((edge->bits & Edge::kLast) != 0) return;
        }
    }

    /// Replaces each edge of a block with `change(edge)`.
    template <typename Change>
    void change_edges(Vertex& vertex, const Change& change) const {
        if (vertex.edges == 0) return;
        if ((vertex.edges & Vertex::kInList) == 0) {
            vertex.edges = change(Edge{vertex.edges}).bits | Edge::kLast;
            return;
        }
        for (Edge* edge = list_of(vertex);; edge++) {
            edge->bits = change(*edge).bits | (edge->bits & Edge::kLast);
            if ((edge->bits & Edge::kLast) != 0) return;
        }
    }

    FlatArray<Vertex> vertices;            // one for each block
    FlatArray<std::uint32_t> checksums;    // of each block's contents, if the process is live
    std::array<EdgeList, kThreads> lists;  // one for each thread that scanned
    FlatArray<LoosePointer> loose;         // from the last reading; at most one per block, plus a million
    std::uint64_t header_bytes = 0;        // a pointer up to this offset counts as one to the block's start
    std::string collector;                 // the name of the root that holds collectable blocks
};

/// Gives each block a vertex, and a checksum if the process is live. Throws OverLimit.
void add_vertices(const Pass& pass, const Inventory& inventory, Graph& graph);

/// Reads every block. Throws OverLimit.
void scan_blocks(const Pass& pass, Inventory& inventory, const AddressSpace& space, Graph& graph);

/// The edges that a block had before it was read again.
struct FormerEdges {
    BlockId block;
    std::uint32_t edges;
};

/// Reads every block that is not freed, and replaces the edges of those that have changed or are stale.
/// Throws OverLimit.
FlatArray<FormerEdges> rescan_blocks(const Pass& pass, Inventory& inventory, const AddressSpace& space, Graph& graph);

/// Tells whether a block newer than the walk could be at an address: anywhere but in stacks, files and globals.
class Vacancies {
  public:
    Vacancies(const AddressSpace& space, const BlockIndex& blocks)
        : regions_(space.regions), lowest_(blocks.extent().start / 2) {}

    bool contain(std::uint64_t address) {
        if (taken_.contains(address) || address < lowest_) return false;
        const Region* region = find_containing(regions_, address);
        if (region == nullptr) return true;
        const bool is_variables = region->root && region->root->place == Root::Place::Global;
        if (region->kind != MemoryKind::Files && region->kind != MemoryKind::ThreadStacks && !is_variables) return true;
        taken_ = *region;
        return false;
    }

  private:
    const std::vector<Region>& regions_;
    std::uint64_t lowest_;  // smaller values are taken for integers
    AddressRange taken_;
};

}  // namespace heaptap::census
