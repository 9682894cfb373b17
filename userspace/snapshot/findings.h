// What a census or `explain` concludes. As in snapshot.h, members carry the names of the JSON fields. Nothing here may
// hold an address, or the contents of a block.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/ids.h"
#include "snapshot/facts.h"
#include "snapshot/series.h"

namespace heaptap {

using Stack = std::vector<FrameId>;  // innermost first

enum class GrowthVerdict : std::uint8_t { Growing, Steady, Undecided, Filling };

enum class MemoryKind : std::uint8_t {
    Unreachable,   // allocated, with no pointer to it left
    Held,          // allocated, and reachable from a root
    Allocator,     // freed but resident
    Mapping,       // mapped privately by the program, outside its allocator
    ThreadStacks,  // of threads, running or never joined
    Runtime,       // in a heap that a language runtime manages
    Shared,        // memfd, tmpfs or System V memory
    Files,         // mapped from files, or page cache
    Kernel,        // held by the kernel on the process's behalf
};

/// Whether several processes may report the same memory of this kind, so that sums must count it once.
inline bool is_common(MemoryKind kind) { return kind == MemoryKind::Shared || kind == MemoryKind::Files; }

/// Blocks of one type or, if the type is unknown, of one size and shape.
struct BlockGroup {
    std::string label;  // the type, or words such as `208-byte text`
    std::uint64_t blocks = 0;
    Bytes bytes = 0;

    bool operator==(const BlockGroup&) const = default;
};

/// What a finding's stack did to its memory.
enum class StackRole : std::uint8_t { Allocated, FirstTouched, Started, Copied, Filled, Opened, Caused };
enum class Confidence : std::uint8_t { Low, Medium, High };

/// No byte is in two findings, except in those of copy-on-write copies.
struct Finding {
    MemoryKind kind = MemoryKind::Held;
    Bytes bytes = 0;
    std::optional<std::uint64_t> blocks;
    std::optional<double> growth_bytes_per_second;
    std::optional<std::string> type;
    std::optional<std::vector<std::string>> held_by;  // from the root inwards
    std::optional<Stack> stack;
    std::optional<std::uint32_t> caller;         // the position in `stack` of the program's own code
    std::optional<std::uint32_t> common_frames;  // how many outermost non-inlined frames most samples share
    std::optional<StackRole> stack_role;
    std::optional<std::string> thread;       // the name of one that had the stack
    std::optional<Confidence> confidence;    // that `stack` is the cause
    std::optional<std::string> place;        // which allocator, mapping or file, for kinds that have no holder
    std::vector<BlockGroup> groups;          // its largest groups of blocks; together at most `bytes`
    std::string summary;                     // one sentence, without a full stop
    std::optional<std::string> description;  // the summary without growth and caller; set with a verdict
    std::vector<std::string> evidence;       // a sentence each
    std::vector<std::string> advice;         // what to do about it, a sentence each
    std::optional<double> growth_low;        // the 95% confidence interval of its growth
    std::optional<double> growth_high;
    std::optional<Bytes> ceiling_bytes;  // the most that it can reach
    Series history;
    std::vector<std::string> also_held_by;  // other roots that reach it
    std::optional<Bytes> bytes_error;       // if `bytes` is from a sample: half of its 95% confidence interval
    std::optional<FindingFacts> facts;      // if empty, the sentences are not regenerated

    bool operator==(const Finding&) const = default;
};

struct MemoryPart {
    MemoryKind kind = MemoryKind::Held;
    Bytes bytes = 0;

    bool operator==(const MemoryPart&) const = default;
};

/// The limit of the process's cgroup, of the ancestor with the least room left, or of the machine.
struct MemoryLimit {
    std::string cgroup;
    Bytes limit_bytes = 0;
    Bytes charged_bytes = 0;        // by all of its processes
    Bytes reclaimable_bytes = 0;    // the page cache within `charged_bytes`
    std::optional<bool> throttles;  // set if it is `memory.high`, past which the cgroup is slowed down, not killed

    [[nodiscard]] Bytes room() const {
        return limit_bytes - std::min(limit_bytes, charged_bytes - std::min(charged_bytes, reclaimable_bytes));
    }
    bool operator==(const MemoryLimit&) const = default;
};

/// What explaining a process has cost.
struct Cost {
    std::optional<double> probes_ratio;  // as Heap::overhead_ratio
    std::optional<double> looks_ratio;   // the time that it waited for locks because it was being read, likewise
    std::optional<double> cpu_seconds;   // heaptap's own, with its helpers
    std::optional<Bytes> peak_bytes;     // heaptap's own, with its helpers

    bool operator==(const Cost&) const = default;
};

/// One allocator's share of a census.
struct CensusHeap {
    std::string allocator;
    std::uint64_t arenas = 0;
    std::uint64_t used_blocks = 0;
    Bytes used_bytes = 0;
    Bytes cached_bytes = 0;  // these three are free and resident
    Bytes pinned_bytes = 0;
    Bytes releasable_bytes = 0;
    Bytes unread_bytes = 0;  // in which blocks could not be told apart

    bool operator==(const CensusHeap&) const = default;
};

/// A node in the tree of holders: a root, or the blocks reached by one path from a root.
struct HolderNode {
    std::optional<std::uint32_t> parent;  // an earlier index into the same list
    std::string name;
    std::uint64_t blocks = 0;  // without those of its children
    Bytes bytes = 0;

    bool operator==(const HolderNode&) const = default;
};

/// Bytes are those that the allocator set aside, not those requested.
struct Census {
    std::string allocator;             // several are joined by `+`
    std::vector<std::string> caveats;  // a sentence each
    std::uint64_t used_blocks = 0;
    Bytes used_bytes = 0;
    std::optional<std::uint64_t> unreachable_blocks;  // empty without the pointer graph
    std::optional<Bytes> unreachable_bytes;
    Bytes free_resident_bytes = 0;
    Bytes releasable_bytes = 0;
    std::optional<double> seconds;  // how long the census took
    std::vector<CensusHeap> heaps;
    std::vector<BlockGroup> groups;  // of all blocks in use, largest first
    std::vector<HolderNode> holders;
    std::optional<bool> sampled;  // set if the groups, the holders and what is lost are estimates from a sample

    bool operator==(const Census&) const = default;
};

}  // namespace heaptap
