// All that `explain` has read of one process, before any of it is judged. A recording is a snapshot whose processes
// have these in the place of verdicts and findings. As in snapshot.h, members carry the names of the JSON fields.
#pragma once

#include "snapshot/findings.h"

namespace heaptap {

/// What a total adds up. Those up to `Copies` are charged to the process, and no byte is in two of them.
enum class Measure : std::uint8_t {
    Blocks,     // in use, in all heaps that can be read, as far as their pages were ever touched
    Allocator,  // freed but resident
    Mappings,
    Stacks,
    Runtime,  // a runtime's memory that is judged by its pages
    Shared,
    Pipes,
    Sockets,
    Descriptors,
    PageTables,  // beyond those that resident memory needs
    Copies,      // of inherited pages, which it has written to

    Lost,       // the part of Blocks that no root leads to
    Collected,  // a collected heap and its runtime's tables, whose pages say nothing
    Garbage,    // the part of Blocks that only a collector of cycles still knows of
    Live,       // the rest of Blocks, as the same looks found it
    Private,    // Blocks, Allocator, Mappings, Stacks and Runtime together
    Counter,    // the kernel's own count of anonymous, swapped and hugetlb pages, which is read between looks
    HugePages,  // transparent ones
};

struct Total {
    Measure measure = Measure::Blocks;
    Series history;

    bool operator==(const Total&) const = default;
};

enum class SampleOrigin : std::uint8_t {
    Allocation,   // the stack allocated the block
    Fault,        // it touched the page first, or had the kernel fill it
    ThreadStart,  // it started the thread whose stack this is
};

/// The samples of one stack that a look found in one part.
struct SampleGroup {
    Stack stack;
    std::optional<std::string> thread;
    SampleOrigin origin = SampleOrigin::Allocation;
    std::optional<Bytes> size_class;  // of their blocks
    std::uint64_t count = 0;
    double bytes = 0;          // that they stand for
    double lasting_bytes = 0;  // of those that are too old to be a cache's latest entries

    bool operator==(const SampleGroup&) const = default;
};

/// A share of one total, as the latest look found it.
struct Part {
    Measure measure = Measure::Blocks;
    Finding finding;  // without growth and stack. Its history is of what is charged
    std::vector<SampleGroup> samples;
    std::optional<Bytes> size_class;  // if it is all the blocks of one
    Series mapped;                    // the size of its mappings
    Series touched;                   // of shared memory: what this process has resident
    /// What is left to fill in those of its mappings that have gained pages, and their size.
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
    Bytes below_peak_bytes = 0;            // how far its RSS was below its max RSS then
    std::optional<std::string> collector;  // the name of its collected heap, whose objects are not read
    std::optional<bool> collects_garbage;  // set if what is judged may hold garbage that cannot be told from the rest
    std::optional<std::string> failure;    // why the latest look failed
    std::vector<std::string> cgroups;

    /// Empty if it was never read.
    [[nodiscard]] const Series& total(Measure measure) const {
        static const Series kNone;
        const auto found = std::ranges::find(totals, measure, &Total::measure);
        return found != totals.end() ? found->history : kNone;
    }
    bool operator==(const Readings&) const = default;
};

}  // namespace heaptap
