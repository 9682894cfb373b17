// How a census finds the memory that a language runtime maps for itself.
#pragma once

#include <array>
#include <memory>
#include <optional>
#include <set>
#include <string_view>
#include <vector>

#include "heap/allocators/file_contents.h"
#include "heap/allocators/size_classes.h"
#include "heap/allocators/slabs/table_reader.h"
#include "system/process/modules.h"

namespace heaptap {

struct Runtime;

/// One use of a runtime's memory, which becomes a finding.
struct RuntimePart {
    std::string_view name;
    std::string_view in_words;           // completes "12 MiB is in"
    std::string_view advice;             // names the runtime's own command
    bool follows_collector = false;      // so its resident pages say nothing about a leak
    bool has_fresh_pages = false;        // pages are never reused, so a fault names the true allocator
    bool yields_to_unread_heap = false;  // as RuntimeMap::rest, gives way to an allocator's unread heap
    std::string_view backing_file;       // a memfd, whose size is the true size of the part
};

struct RuntimeRegion : AddressRange {
    const RuntimePart* part = nullptr;
};

/// What one look found of the runtimes in a process.
struct RuntimeMap {
    std::set<const Runtime*> runtimes;
    std::vector<RuntimeRegion> regions;
    const RuntimePart* rest = nullptr;  // the part that gets all other unnamed anonymous memory, if any

    void add(AddressRange range, const RuntimePart& part) {
        if (range.start < range.end) regions.push_back({range, &part});
    }
};

class MemoryFinder {
  public:
    MemoryFinder() = default;
    MemoryFinder(const MemoryFinder&) = delete;
    MemoryFinder& operator=(const MemoryFinder&) = delete;
    virtual ~MemoryFinder() = default;

    /// Called in every look. `unclaimed` is the readable anonymous memory that was outside all heaps in the last look,
    /// sorted, and split where mappings end. The process may write anything into its memory, so every loop must be
    /// bounded.
    virtual void find(MemoryReader& memory, const std::vector<AddressRange>& unclaimed, RuntimeMap& map) = 0;
};

/// A loaded file. Each runtime is asked once whether the file contains it, and if so returns a finder.
struct ModuleFile {
    const LoadedModule& module;
    std::shared_ptr<const ElfFile> file;
    const DefinedSymbols& symbols;
    const FileContents& contents;
};

/// Zeros if they cannot be read.
template <std::size_t Count>
std::array<std::uint64_t, Count> words_at(MemoryReader& memory, std::uint64_t address) {
    using Words = std::array<std::uint64_t, Count>;
    return memory.value_at<Words>(address).value_or(Words{});
}

inline std::uint64_t word_at(MemoryReader& memory, std::uint64_t address) { return words_at<1>(memory, address)[0]; }

struct FoundWord {
    std::uint64_t place = 0;
    std::uint64_t value = 0;
};

/// The module's variables that point into anonymous memory.
std::vector<FoundWord> pointers_in_variables(MemoryReader& memory, AddressRange module, std::uint64_t alignment);
/// At most `max_count`, and only from resident pages.
std::vector<FoundWord> nonzero_words(MemoryReader& memory, AddressRange range, std::size_t max_count);

}  // namespace heaptap
