// What each folder here says about its allocator.
#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "heap/allocators/call_graph.h"
#include "heap/allocators/file_contents.h"
#include "heap/allocators/heap_layout.h"
#include "heap/allocators/process_settings.h"
#include "heap/allocators/signature.h"

namespace heaptap {

/// How one copy of an allocator was built, as far as its file shows. Plain data.
struct AllocatorBuild {
    std::string prefix;                 // of its symbols
    std::uint64_t quantum = 0;          // the step between its small size classes; 0 if its classes are not known
    std::uint64_t page_bytes = 0;       // the step between sizes above `max_class_bytes`; 0 if not known
    std::uint64_t max_class_bytes = 0;  // its largest size class
    bool has_unwinder = false;

    bool operator==(const AllocatorBuild&) const = default;
};

/// Any of the functions may be null, which means "unknown" or "no".
struct Allocator {
    std::string_view name;
    /// What sentences call it, if not by its name.
    std::string_view title;
    /// A C library gives way to any other allocator, and an `operator new` in its file is not its own.
    bool is_c_library = false;

    /// Put before the standard names, and before those of `markers`, `leaves` and `entry_points`.
    std::vector<std::string_view> prefixes = {""};
    /// Whether its builds may choose any other prefix. That takes two markers to recognise.
    bool has_any_prefix = false;
    /// Functions, any one of which shows that a file holds this allocator.
    std::vector<std::string_view> markers;
    /// A function that shows a file's `malloc` and `operator new` to do nothing but call this allocator's entries.
    std::string_view proxy_marker;
    /// C strings that every build holds, to recognise one without symbols. Each ends in `|` here, or else heaptap's own
    /// file would match.
    std::string_view strings;

    /// Beyond the standard ones.
    std::vector<EntryPoints> entry_points;
    /// The same, without a prefix. They count only in a file whose `malloc` is this allocator's.
    std::vector<EntryPoints> replacements;
    /// Entry points that reach no other allocating one, however deep the calls go.
    std::vector<std::string_view> leaves;
    /// Its fast path begins by comparing the size with this. That finds the size in a function that computes it.
    std::int64_t max_small_bytes = 0;
    /// Whether its small entries jump to functions that nothing else in it uses, by which inlined copies are found.
    bool may_be_inlined = false;
    /// Functions of programs that count as entries if malloc has been inlined into them.
    std::vector<EntryPoints> wrappers;

    /// Only those that are certain.
    std::vector<SlowPathFunction> (*find_slow_paths)(CallGraph& code) = nullptr;
    /// Fills in all but the prefix.
    AllocatorBuild (*read_build)(const FileContents& file) = nullptr;
    /// A setting that `file` compiles in, for ProcessSettings. It is asked of every file.
    std::optional<std::string> (*read_setting)(const FileContents& file, bool holds_allocator) = nullptr;
    /// The path of a symbolic link whose target holds its options.
    std::string (*options_link)(const AllocatorBuild& build) = nullptr;
    bool (*walks_stacks)(const AllocatorBuild& build, const ProcessSettings& settings) = nullptr;
    bool (*is_idle)(const ProcessSettings& settings) = nullptr;
    /// Asked only if the build has a quantum.
    std::optional<std::uint64_t> (*rounded_size)(const AllocatorBuild& build, std::uint64_t size) = nullptr;
    /// Every heap of this allocator in a process, found without symbols.
    std::vector<std::unique_ptr<HeapLayout>> (*find_heaps)(MemoryReader& memory) = nullptr;
};

}  // namespace heaptap
