// gperftools' records of its spans, and the tables in .bss that lead to them (span.h, pagemap.h, central_freelist.h).
//
// The central free lists are an array whose members have consecutive size classes. One of them gives a span, and the
// root of the page map is the array that leads to that span. The table of class sizes is found by its values, and the
// thread caches by their copies of those sizes.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "heap/allocators/slabs/page_tree.h"

namespace heaptap::gperftools {

struct SpanRecord {
    std::uint64_t first_page;
    std::uint64_t pages;
    std::uint64_t next;
    std::uint64_t previous;
    std::uint64_t free_objects;
    std::uint16_t objects_out;  // in use, or in a cache
    std::uint8_t size_class;    // 0 for a large block
    std::uint8_t flags;
    std::uint32_t padding;
};

/// The shared state of one size class, as far as all versions agree.
struct CentralList {
    struct Batch {
        std::uint64_t head;
        std::uint64_t tail;
    };

    std::uint64_t lock;
    std::uint64_t size_class;
    SpanRecord exhausted;  // the heads of two rings of spans
    SpanRecord with_room;
    std::uint64_t span_count;
    std::uint64_t free_count;
    std::array<Batch, 64> batches;  // the transfer cache, between threads' caches
    std::uint32_t batch_count;
};

struct SpanMap {
    PageTree tree;
    std::uint64_t central_lists = 0;
    std::uint64_t central_stride = 0;
    std::vector<std::uint32_t> class_sizes;  // the first is 0

    ReadStatus read(TableReader& reader, std::uint64_t address, Slab& slab) const;
    [[nodiscard]] bool is_object(TableReader& reader, std::uint64_t address, std::size_t size_class) const;
};

std::optional<SpanMap> find_span_map(TableReader& reader, const StaticData& data);

}  // namespace heaptap::gperftools
