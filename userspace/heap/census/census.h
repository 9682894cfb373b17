// The census: what a process's memory contains, who holds it, and what is lost. A pure function of a MemoryReader.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "base/address_range.h"
#include "base/fd.h"
#include "base/ids.h"
#include "snapshot/findings.h"
#include "system/process/memory.h"

namespace heaptap::census {

constexpr std::size_t kMaxFindings = 256;  // beyond this limit and kMaxGroups, the smallest are summed
constexpr std::size_t kMaxGroups = 2048;
constexpr std::size_t kMaxHolders = 4096;
// Longer paths are cut short.
constexpr std::size_t kMaxPathSteps = 24;
constexpr std::size_t kMaxOtherRoots = 3;
constexpr std::size_t kMaxPeeks = 3;
constexpr std::size_t kMaxPeekBytes = 64;
constexpr std::size_t kMaxRegions = 64;  // per finding
constexpr std::uint64_t kDefaultMemoryLimit = std::uint64_t{2} << 30;

/// Identifies a group, finding or holder across all looks of one CensusTaker, so that looks can be compared.
enum class Key : std::uint64_t {};
constexpr Key kOtherKey{0};  // the group that sums the smallest groups

/// The key of the finding that sums the smallest findings of a kind.
constexpr Key key_of_others(MemoryKind kind) { return Key{raw(kind) + 1U}; }

enum class Depth : std::uint8_t {
    Sizes,  // the allocators' tables only; memory use does not grow with the number of blocks
    Types,  // also the first words of each block
    Graph,  // also every pointer: who holds what, and what is lost
};

struct Result;

struct Request {
    Depth depth = Depth::Graph;
    /// Limits the tables of blocks and pointers. If they do not fit, the look takes a sample, and a caveat says so.
    std::uint64_t memory_limit = kDefaultMemoryLimit;
    bool peek = false;
    std::vector<std::uint64_t> witnesses;
    /// The extent of the global variable at an address, if known. Otherwise neighbouring pointers count as one.
    std::function<std::optional<AddressRange>(std::uint64_t address)> variable_at;
    /// Opens the file of a mapped program or library, if possible. Its contents identify runtimes and allocators.
    std::function<Fd(const Mapping&)> open_program;
    /// Gets what a look at Depth::Sizes would have given, as soon as a deeper one has walked the heaps.
    std::function<void(Result)> walked;
    /// Called many times a second, on the caller's thread. To cancel, throw from it.
    std::function<void(std::string_view stage, double share_done)> progress;
};

struct Amount {
    std::uint64_t blocks = 0;
    std::uint64_t bytes = 0;  // including the allocator's headers and padding

    Amount& operator+=(const Amount& other) {
        blocks += other.blocks;
        bytes += other.bytes;
        return *this;
    }
};

/// Resident bytes. Every resident page is in exactly one part.
struct ResidentParts {
    std::uint64_t in_use = 0;  // including the allocators' own tables
    std::uint64_t free = 0;
    std::uint64_t unreadable_heap = 0;
    std::uint64_t stacks = 0;
    std::uint64_t runtime = 0;   // used or free
    std::uint64_t mappings = 0;  // including the .bss of programs and libraries
    std::uint64_t files = 0;
    std::uint64_t shared = 0;

    [[nodiscard]] std::uint64_t total() const {
        return in_use + free + unreadable_heap + stacks + runtime + mappings + files + shared;
    }
};

struct FreeShare {
    std::uint64_t id = 0;  // the arena's number, or the size of the class
    std::uint64_t resident_bytes = 0;
};

struct Heap {
    std::string allocator;
    bool belongs_to_runtime = false;
    Amount used;
    std::uint64_t cached_bytes = 0;  // this and the next two add up to the resident free memory
    std::uint64_t pinned_bytes = 0;
    std::uint64_t releasable_bytes = 0;
    std::uint64_t unreadable_bytes = 0;
    std::uint64_t arenas = 0;
    std::vector<FreeShare> free_by_arena;  // the largest few, largest first
    std::vector<FreeShare> free_by_size_class;
    std::vector<std::string> advice;
    std::uint64_t untouched_bytes = 0;  // part of `used`: pages of large blocks that are neither resident nor swapped

    [[nodiscard]] std::uint64_t free_resident_bytes() const { return cached_bytes + pinned_bytes + releasable_bytes; }
};

/// The blocks of one heap with the same type or, if untyped, the same size class. The key depends on nothing else.
struct Group {
    Key key{};
    std::uint32_t heap = 0;  // an index into Result::heaps
    BlockName name;          // never a type at Depth::Sizes
    Amount amount;
    /// Free bytes on the pages that these blocks keep resident. 0 at Depth::Sizes.
    std::uint64_t pinned_bytes = 0;
    std::uint64_t block_bytes = 0;      // the class's size, or its lower bound above 1 KiB; 0 for a type
    std::uint64_t untouched_bytes = 0;  // as in Heap; only at Depth::Sizes
};

struct Root {
    enum class Place : std::uint8_t {
        Global,
        ThreadLocal,  // of the main program. A library's thread-locals count as part of a stack or mapping
        Stack,
        Mapping,
        Kernel,
        Collector,  // a runtime's garbage collector, which holds the objects that no other root reaches
        Unsampled,  // blocks outside a sample, whose own holder is not known
        UnreadableHeap,
    };
    Place place = Place::Global;
    std::uint64_t address = 0;        // of the word that holds the pointer
    std::string module;               // the path of a global's file, or the name of a mapping
    std::uint64_t module_offset = 0;  // from the start of the file's first mapping, or of the thread's variables
    std::optional<Pid> thread;        // of a stack or a thread's variable, if known
    std::string name;                 // filled in by the caller, except for a collector
};

/// The blocks that one path from a root leads to. A list or tree of similar blocks is one step of a path.
struct Holder {
    Key key{};
    std::optional<std::uint32_t> parent;  // an earlier index into Result::holders
    std::optional<Root> root;             // if there is no parent. Lost blocks have neither
    BlockName name;                       // empty for a root
    Amount own;                           // including descendants that are too small for an entry of their own
    Amount total;                         // including all descendants
    Key finding{};
    std::optional<std::uint64_t> offset;  // of one pointer to these blocks, within a block of the parent
    /// If the blocks differ in size: the size class with over half of their bytes, or any of their classes if none has
    /// that much.
    BlockName main_class;
    Amount of_main_class;
};

/// A large mapping, or the part of one that is of one kind.
struct LargeMapping {
    std::uint64_t address = 0;
    std::uint64_t bytes = 0;
    std::uint64_t touched_bytes = 0;
};

/// What a finding costs the process.
struct Charge {
    std::uint64_t bytes = 0;       // excluding untouched pages, and pages that the kernel may reclaim
    std::uint64_t lazy_bytes = 0;  // given back with MADV_FREE
    std::uint64_t swapped_bytes = 0;
    std::uint64_t hugetlb_bytes = 0;
    bool is_free_memory = false;        // free in an allocator's or a runtime's heap
    std::uint64_t mapped_bytes = 0;     // the size of the finding's writable or shared mappings
    std::uint64_t touched_bytes = 0;    // the resident or swapped part of `mapped_bytes`
    std::vector<LargeMapping> regions;  // the largest
};

/// Totals over all mappings.
struct PageCounts {
    std::uint64_t inherited_bytes = 0;  // anonymous, and still shared copy-on-write after a fork
    std::uint64_t huge_bytes = 0;
    std::uint64_t hugetlb_bytes = 0;
    std::uint64_t lazy_bytes = 0;
};

struct Finding {
    [[nodiscard]] bool is_blocks() const {
        return kind == MemoryKind::Held || kind == MemoryKind::Unreachable ||
               (kind == MemoryKind::Runtime && (elements.blocks > 0 || key == key_of_others(kind)));
    }

    Key key{};
    MemoryKind kind = MemoryKind::Held;
    /// For blocks, their allocated size; otherwise resident plus swapped bytes. No byte is in two findings.
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;  // of blocks, stacks or mappings
    BlockCount elements;      // the finding's main blocks, such as a container's elements
    std::string place;        // without blocks: the name of the allocator, file or mapping
    std::uint64_t ended_threads = 0;

    std::optional<Root> root;
    std::vector<BlockName> path;    // from the root to the elements, inclusive
    std::vector<Root> other_roots;  // that lead to the elements too
    /// If not Nothing: no pointer to these blocks was found, but one may be in unreadable memory, so they count as Held
    /// without a root. They keep their key if a later look finds them lost.
    Hidden hidden = Hidden::Nothing;
    /// The part of `bytes` that no other root of the same rank reaches.
    std::uint64_t retained_bytes = 0;
    /// If `bytes` is an estimate from a sample: half of its 95% confidence interval.
    std::optional<std::uint64_t> bytes_error;
    /// Held: the only pointer to the blocks looks stale, so they may be lost. Unreachable: most hang from a block whose
    /// address was recently on a stack, so a register, which cannot be read, may still hold it.
    bool is_doubtful = false;
    std::vector<std::string> peeks;  // raw bytes
    Charge charge;
    std::optional<std::uint32_t> holder;  // index into Result::holders: the elements' holder, or its nearest ancestor
    /// A garbage-collected heap, or its runtime's tables or code. Its resident size says nothing about a leak.
    bool follows_collector = false;
    bool is_unreadable_heap = false;  // an allocator's mapping, which is not the program's to unmap
};

struct Location {
    enum class State : std::uint8_t {
        BlockStart,
        InsideBlock,
        Free,         // in a heap, but in no block in use
        Unreadable,   // in a part of a heap that could not be read
        OutsideHeap,  // `finding` says where
        Unmapped,
    };
    State state = State::Unmapped;
    bool is_resident = false;
    std::uint64_t block_address = 0;
    std::uint64_t block_bytes = 0;  // as allocated, with header and padding
    std::optional<Key> group;
    /// For a block, only at Depth::Graph, and not while it is unsettled.
    std::optional<Key> finding;
    std::optional<Key> holder;
};

struct Result {
    Depth depth = Depth::Sizes;  // the depth reached
    bool is_of_sample = false;   // so findings of blocks, holders and groups are estimates
    ResidentParts resident;
    std::vector<Heap> heaps;  // in the same order in every look. Empty if none could be read
    /// Allocators that are in use but whose tables were not found. Their memory is in `resident.unreadable_heap`.
    std::vector<std::string> unread_allocators;
    std::optional<Amount> unreachable;  // at Depth::Graph, unless pointers were hidden or much is unsettled
    /// Blocks that no root reached, but that were new or changing. They are in no finding. `unsettled`, `unreachable`
    /// and the findings of blocks are counted at the end of a look; `heaps` and `groups` at its start.
    Amount unsettled;
    std::vector<Group> groups;      // largest first
    std::vector<Finding> findings;  // largest first. Those of blocks only at Depth::Graph
    std::vector<Holder> holders;
    PageCounts pages;
    std::vector<Location> witnesses;  // in the order of the request
    std::vector<std::string> caveats;
    bool has_unread_runtime = false;            // a runtime maps its own memory, and its objects are not read
    std::optional<std::string> collected_heap;  // the name of that runtime's collected heap, even if it was not found
};

/// Returns a reader with nothing cached from an earlier pass. For a core, it may be the same reader each time.
using OpenMemory = std::function<std::shared_ptr<MemoryReader>()>;

/// Takes looks at one image. Between looks it remembers the heaps, and the state that keeps keys stable.
class CensusTaker {
  public:
    explicit CensusTaker(OpenMemory open_memory);
    CensusTaker(const CensusTaker&) = delete;
    CensusTaker& operator=(const CensusTaker&) = delete;
    ~CensusTaker();

    /// Throws Error if the process has ended or called exec.
    Result look(Request request);

  private:
    struct Knowledge;
    std::unique_ptr<Knowledge> knowledge_;
};

}  // namespace heaptap::census
