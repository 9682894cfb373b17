// What a process's memory holds, who holds it, and what is lost: a pure function of a MemoryReader.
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

constexpr std::size_t kMaxFindings = 256;  // past each of these two, the smallest are summed
constexpr std::size_t kMaxGroups = 2048;
constexpr std::size_t kMaxHolders = 4096;
// Longer paths are cut short.
constexpr std::size_t kMaxPathSteps = 24;
constexpr std::size_t kMaxOtherRoots = 3;
constexpr std::size_t kMaxPeeks = 3;
constexpr std::size_t kMaxPeekBytes = 64;
constexpr std::size_t kMaxRegions = 64;  // of one finding
constexpr std::uint64_t kDefaultMemoryLimit = std::uint64_t{2} << 30;

/// Names the same group, finding or holder in every look that one CensusTaker takes, so that looks can be subtracted.
enum class Key : std::uint64_t {};
constexpr Key kOtherKey{0};  // of the sum of the smallest groups

/// Of the sum of the smallest findings of a kind.
constexpr Key key_of_others(MemoryKind kind) { return Key{raw(kind) + 1U}; }

enum class Depth : std::uint8_t {
    Sizes,  // the allocators' tables only. Its memory does not grow with the number of blocks
    Types,  // also the first words of each block
    Graph,  // also every pointer: who holds what, and what is lost
};

struct Request {
    Depth depth = Depth::Graph;
    /// For the tables of blocks and pointers. Past it the look is less deep, and a caveat says so.
    std::uint64_t memory_limit = kDefaultMemoryLimit;
    bool peek = false;
    std::vector<std::uint64_t> witnesses;
    /// The extent of the global variable at an address, if known. Otherwise neighbouring pointers count as one.
    std::function<std::optional<AddressRange>(std::uint64_t address)> variable_at;
    /// The file of a program or library, if it can be had. Runtimes and allocators are recognised by what it holds.
    std::function<Fd(const Mapping&)> open_program;
    /// Called many times a second, on the caller's thread. To cancel, throw from it.
    std::function<void(std::string_view stage, double share_done)> progress;
};

struct Amount {
    std::uint64_t blocks = 0;
    std::uint64_t bytes = 0;  // as the allocator set them aside

    Amount& operator+=(const Amount& other) {
        blocks += other.blocks;
        bytes += other.bytes;
        return *this;
    }
};

/// Resident bytes. Every resident page is in exactly one part.
struct ResidentParts {
    std::uint64_t in_use = 0;  // with the allocators' own tables
    std::uint64_t free = 0;
    std::uint64_t unreadable_heap = 0;
    std::uint64_t stacks = 0;
    std::uint64_t runtime = 0;   // used or free
    std::uint64_t mappings = 0;  // with the zero-filled variables of programs and libraries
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
    std::uint64_t cached_bytes = 0;  // these three are resident, and add up to what is free
    std::uint64_t pinned_bytes = 0;
    std::uint64_t releasable_bytes = 0;
    std::uint64_t unreadable_bytes = 0;
    std::uint64_t arenas = 0;
    std::vector<FreeShare> free_by_arena;  // the largest few, largest first
    std::vector<FreeShare> free_by_size_class;
    std::vector<std::string> advice;
    std::uint64_t untouched_bytes = 0;  // of `used`: pages of large blocks that are neither resident nor swapped

    [[nodiscard]] std::uint64_t free_resident_bytes() const { return cached_bytes + pinned_bytes + releasable_bytes; }
};

/// The blocks of one heap that have one type or, without a type, one size class. The key depends on nothing else.
struct Group {
    Key key{};
    std::uint32_t heap = 0;  // an index into Result::heaps
    BlockName name;          // never a type at Depth::Sizes
    Amount amount;
    /// Free bytes on the pages that these blocks keep resident. 0 at Depth::Sizes.
    std::uint64_t pinned_bytes = 0;
    std::uint64_t block_bytes = 0;      // the size of its class or, above 1 KiB, the least. 0 for a type
    std::uint64_t untouched_bytes = 0;  // as in a Heap; only at Depth::Sizes
};

struct Root {
    enum class Place : std::uint8_t {
        Global,
        ThreadLocal,  // a variable of the program's. Those of libraries count as part of a stack or mapping
        Stack,
        Mapping,
        Kernel,
        Collector,  // a runtime's, which has what no other root leads to
        UnreadableHeap,
    };
    Place place = Place::Global;
    std::uint64_t address = 0;        // of the word that holds the pointer
    std::string module;               // the path of a global's file, or the name of a mapping
    std::uint64_t module_offset = 0;  // from the start of the file's first mapping, or of the thread's variables
    std::optional<Pid> thread;        // of a stack or a thread's variable, if known
    std::string name;                 // for the caller to fill in, but for a collector's
};

/// The blocks that one path from a root leads to. A list or tree of like blocks is one step of a path.
struct Holder {
    Key key{};
    std::optional<std::uint32_t> parent;  // an earlier index into Result::holders
    std::optional<Root> root;             // if there is no parent. Lost blocks have neither
    BlockName name;                       // nothing for a root
    Amount own;                           // with whatever hangs from it and is too small for an entry
    Amount total;                         // with all that hangs from it
    Key finding{};
    std::optional<std::uint64_t> offset;  // where in a block of the parent one pointer to these lies
    /// If its blocks are of several sizes: the size class with most of their bytes, or one of them if none has most.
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
    std::uint64_t bytes = 0;       // without what was never touched, and what the kernel may take back
    std::uint64_t lazy_bytes = 0;  // given back with MADV_FREE
    std::uint64_t swapped_bytes = 0;
    std::uint64_t hugetlb_bytes = 0;
    bool is_free_memory = false;        // of an allocator, or of a runtime's
    std::uint64_t mapped_bytes = 0;     // the size of those of its mappings that can gain pages
    std::uint64_t touched_bytes = 0;    // what the process has resident or swapped of those
    std::vector<LargeMapping> regions;  // the largest
};

/// Over all mappings.
struct PageCounts {
    std::uint64_t inherited_bytes = 0;  // anonymous, and still shared with a fork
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
    /// Set aside, for blocks; resident or swapped, for all else. No byte is in two findings.
    std::uint64_t bytes = 0;
    std::uint64_t count = 0;  // of blocks, stacks or mappings
    BlockCount elements;      // the blocks that matter most in it
    std::string place;        // without blocks: the name of the allocator, file or mapping
    std::uint64_t ended_threads = 0;

    std::optional<Root> root;
    std::vector<BlockName> path;    // from the root to the elements, inclusive
    std::vector<Root> other_roots;  // that lead to the elements too
    /// Unless Nothing, no pointer to these blocks was found, and they are Held without a root. If a later look finds
    /// them lost, their key stays.
    Hidden hidden = Hidden::Nothing;
    /// The part of `bytes` that no other root of the same rank reaches.
    std::uint64_t retained_bytes = 0;
    /// Held: it hangs from one word that looks stale, so it may be lost. Unreachable: it hangs from one block whose
    /// address was lately on a stack, so a register, which cannot be read, may still hold it.
    bool is_doubtful = false;
    std::vector<std::string> peeks;  // raw bytes
    Charge charge;
    std::optional<std::uint32_t> holder;  // of the elements, or the nearest above: an index into Result::holders
    /// A collected heap, or its runtime's tables or code: its resident pages say nothing about a leak.
    bool follows_collector = false;
    bool is_unreadable_heap = false;  // a mapping that is an allocator's, and not one that the program should unmap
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
    std::uint64_t block_bytes = 0;  // set aside
    std::optional<Key> group;
    /// For a block, only at Depth::Graph, and not while it is unsettled.
    std::optional<Key> finding;
    std::optional<Key> holder;
};

struct Result {
    Depth depth = Depth::Sizes;  // that was reached
    ResidentParts resident;
    std::vector<Heap> heaps;  // in the same order in every look. Empty if none could be read
    /// Allocators that are in use but whose tables were not found. Their memory is in `resident.unreadable_heap`.
    std::vector<std::string> unread_allocators;
    std::optional<Amount> unreachable;  // at Depth::Graph, unless pointers were hidden or much is unsettled
    /// Blocks that had no pointer to them, but were new or changing. They are in no finding. These, the lost and the
    /// findings of blocks are counted at the end of a look, and `heaps` and `groups` at its start.
    Amount unsettled;
    std::vector<Group> groups;      // largest first
    std::vector<Finding> findings;  // largest first. Those of blocks only at Depth::Graph
    std::vector<Holder> holders;
    PageCounts pages;
    std::vector<Location> witnesses;  // in the order of the request
    std::vector<std::string> caveats;
    bool has_unread_runtime = false;            // one that maps memory of its own, whose objects are not read
    std::optional<std::string> collected_heap;  // the name of such a one's, also if it was not found
};

/// Gives a reader that remembers nothing of an earlier pass. For a core, it may be the same one each time.
using OpenMemory = std::function<std::shared_ptr<MemoryReader>()>;

/// Takes looks at one program image. It finds the heaps once, and remembers what keeps keys stable.
class CensusTaker {
  public:
    explicit CensusTaker(OpenMemory open_memory);
    CensusTaker(const CensusTaker&) = delete;
    CensusTaker& operator=(const CensusTaker&) = delete;
    ~CensusTaker();

    /// Throws Error if the process has ended or called exec.
    Result look(const Request& request);

  private:
    struct Knowledge;
    std::unique_ptr<Knowledge> knowledge_;
};

}  // namespace heaptap::census
