// The data from which report/words/ writes the sentences of findings and verdicts. As in snapshot.h, members carry the
// names of the JSON fields.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace heaptap {

using Bytes = std::uint64_t;

/// Names a group of blocks by their type or size.
struct BlockName {
    enum class By : std::uint8_t { Nothing, Type, Size, SeveralSizes, BeingTheRest };

    By by = By::Nothing;
    std::string type;
    Bytes most_bytes = 0;
    Bytes above_bytes = 0;  // exclusive lower bound; 0 if all blocks are `most_bytes` long

    static BlockName of_type(std::string type) { return {By::Type, std::move(type)}; }
    [[nodiscard]] bool is_type() const { return by == By::Type; }
    /// `shop::Order`, `208-byte blocks` or `blocks of 64.0 KiB to 80.0 KiB`
    [[nodiscard]] std::string label() const;
    /// The same for `count` of them: `250,000 shop::Order`, `12 x 208-byte blocks` or `1 block of several sizes`
    [[nodiscard]] std::string label(std::uint64_t count) const;
    bool operator==(const BlockName&) const = default;
};

enum class Contents : std::uint8_t { Unknown, Zeros, Text, Pointers };

struct BlockCount {
    BlockName name;
    std::uint64_t blocks = 0;
    Contents contents = Contents::Unknown;

    bool operator==(const BlockCount&) const = default;
};

/// Why some pointers could not be seen.
enum class Hidden : std::uint8_t { Nothing, InSwap, LeftOutOfCore, InIoUring, OutsideSample };

constexpr std::string_view hiding_place(Hidden hidden) {
    if (hidden == Hidden::InSwap) return "memory that is swapped out";
    if (hidden == Hidden::OutsideSample) return "blocks outside the sample";
    return hidden == Hidden::InIoUring ? "pending io_uring requests" : "memory that was left out of the core";
}

/// Free memory that is reserved for one size class, or kept resident by blocks in use.
struct FreeCause {
    Bytes free_bytes = 0;
    BlockCount blocks;
    Bytes used_bytes = 0;

    bool operator==(const FreeCause&) const = default;
};

/// An allocator's free resident memory: the sum of the first three members.
struct FreeMemory {
    Bytes releasable_bytes = 0;
    Bytes pinned_bytes = 0;
    Bytes cached_bytes = 0;
    bool exceeds_used = false;  // pinned bytes exceed the bytes in use
    std::uint64_t arenas = 0;
    std::optional<Bytes> fullest_arena_bytes;
    std::vector<FreeCause> set_aside;
    std::vector<FreeCause> pinned_by;

    bool operator==(const FreeMemory&) const = default;
};

struct FindingFacts {
    /// How the finding was put together.
    enum class Form : std::uint8_t {
        Plain,
        Rest,            // the sum of the smallest of its kind
        Group,           // blocks of one type or size, without a search for holders
        SizeClass,       // likewise, from the allocator's tables alone
        Merged,          // many parts that show growth only as a sum
        UnreadableHeap,  // a heap mapping whose blocks could not be read
        Copies,          // copy-on-write copies of pages shared across a fork
        Charge,          // what a cgroup is charged beyond its processes
    };
    enum class Cause : std::uint8_t { Unknown, AnotherProcess, CopyOnWrite, HugePages };

    Form form = Form::Plain;
    std::uint64_t count = 0;  // of mappings, threads, pipes or merged parts
    std::uint64_t ended_threads = 0;
    std::vector<BlockCount> main_blocks;  // a container's elements first, then the largest groups
    bool has_size_range = false;          // the size class spans a range of sizes
    Hidden hidden = Hidden::Nothing;
    bool is_doubtful = false;  // a register may hold a lost block, or a held one's only pointer may be stale
    Bytes also_held_bytes = 0;
    Bytes lazy_bytes = 0;
    Bytes swapped_bytes = 0;
    Bytes hugetlb_bytes = 0;
    Bytes untouched_bytes = 0;
    std::optional<FreeMemory> free;
    // The allocator's or runtime's own code supplies these two.
    std::string place_in_words;
    std::vector<std::string> remedies;

    std::uint64_t samples = 0;
    double share_of_stack = 0;  // the chosen stack's share of the sampled bytes
    Cause cause = Cause::Unknown;
    std::optional<Bytes> filled_mapping_bytes;
    std::optional<Bytes> ceiling_above_limit_bytes;
    std::optional<std::string> owning_heap;  // a garbage-collected heap whose objects may own these blocks

    bool is_reclaimable = false;
    double cache_bytes_per_second = 0;
    bool is_cache_upkeep = false;
    std::optional<std::string> first_file;  // the first file that the kernel allocated pages for
    std::vector<std::string> kernel_callers;

    bool operator==(const FindingFacts&) const = default;
};

/// The reason for a verdict, or for the lack of one.
struct Grounds {
    enum class Reason : std::uint8_t {
        Unreadable,
        TooFewLooks,
        Gained,
        MayBeWarming,
        MayBeCycle,
        CollectedHeap,
        AccountUnjudged,
        Garbage,
        OffsetGrowth,
        Shrinks,
        Uneven,
        NothingGrew,
    };

    Reason reason = Reason::Gained;
    double bytes_per_second = 0;  // the rate that `reason` refers to
    double seconds = 0;           // the time behind the bound on a hidden leak, or the time a verdict needs
    std::uint64_t looks = 0;
    std::uint64_t needed_looks = 0;
    std::string name;  // of the collected heap, or why a look failed

    bool operator==(const Grounds&) const = default;
};

}  // namespace heaptap
