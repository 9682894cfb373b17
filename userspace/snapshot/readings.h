// The raw measurements that `explain` takes of one process. A recording is a snapshot whose processes have these
// instead of verdicts and findings. As in snapshot.h, members carry the names of the JSON fields.
#pragma once

#include "snapshot/findings.h"

namespace heaptap {

/// What a total measures. The values up to `Copies` are disjoint, and are charged to the process.
enum class Measure : std::uint8_t {
    Blocks,     // in use in all readable heaps, without pages that were never touched
    Allocator,  // freed but resident
    Mappings,
    Stacks,
    Runtime,  // a runtime's memory whose page count is a valid measure of growth
    Shared,
    Pipes,
    Sockets,
    Descriptors,
    PageTables,  // beyond those that resident memory needs
    Copies,      // copy-on-write copies of inherited pages

    Lost,       // the part of Blocks that is unreachable from any root
    Collected,  // a garbage-collected heap and its runtime's tables, whose page count shows no leak
    Garbage,    // the part of Blocks that only a cycle collector still references
    Live,       // Blocks without Garbage, from the same looks
    Private,    // Blocks, Allocator, Mappings, Stacks and Runtime together
    Counter,    // the kernel's own count of anonymous, swapped and hugetlb pages, which is read between looks
    HugePages,  // transparent huge pages
};

struct Total {
    Measure measure = Measure::Blocks;
    Series history;

    bool operator==(const Total&) const = default;
};

enum class SampleOrigin : std::uint8_t {
    Allocation,   // the stack allocated the block
    Fault,        // the stack touched the page first, or had the kernel fill it
    ThreadStart,  // the stack created the thread that owns this memory
};

/// The samples of one stack that a look found in one part.
struct SampleGroup {
    Stack stack;
    std::optional<std::string> thread;
    SampleOrigin origin = SampleOrigin::Allocation;
    std::optional<Bytes> size_class;  // of the sampled blocks
    std::uint64_t count = 0;
    double bytes = 0;          // the estimated bytes that the samples represent
    double lasting_bytes = 0;  // the part of `bytes` from neither end of the watch: see has_lasted

    bool operator==(const SampleGroup&) const = default;
};

/// A share of one total, as the latest look found it.
struct Part {
    Measure measure = Measure::Blocks;
    Finding finding;  // without growth and stack; its history is of charged bytes
    std::vector<SampleGroup> samples;
    std::optional<Bytes> size_class;  // set if the part is one whole size class
    Series mapped;                    // the size of its mappings
    Series touched;                   // of shared memory: what this process has resident
    /// Over the mappings that have gained pages: the bytes still untouched, and their total size.
    std::optional<Bytes> room_bytes;
    std::optional<Bytes> region_bytes;

    bool operator==(const Part&) const = default;
};

/// Seconds count from the first look.
struct Readings {
    std::vector<Total> totals;
    std::vector<Part> parts;               // blocks by their holders, and all other memory
    std::vector<Part> size_classes;        // the same blocks by their sizes
    double age_seconds = 0;                // of the process, at the first look
    Bytes below_peak_bytes = 0;            // max RSS minus RSS, at the first look
    std::optional<std::string> collector;  // the name of its garbage-collected heap, whose objects are not read
    std::optional<bool> collects_garbage;  // set if the measured memory may include uncollected garbage
    std::optional<std::string> failure;    // why the latest look failed
    std::vector<std::string> cgroups;

    /// Empty if `measure` was never read.
    [[nodiscard]] const Series& total(Measure measure) const {
        static const Series kNone;
        const auto found = std::ranges::find(totals, measure, &Total::measure);
        return found != totals.end() ? found->history : kNone;
    }
    bool operator==(const Readings&) const = default;
};

}  // namespace heaptap
