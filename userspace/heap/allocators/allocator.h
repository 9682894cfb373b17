// The description of one allocator, which its subfolder provides.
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
    /// The name to use in sentences, if it differs from `name`.
    std::string_view title;
    /// A C library's allocator ranks below any other, and does not own an `operator new` in its file.
    bool is_c_library = false;

    /// Symbol prefixes for the standard names, and for those in `markers`, `leaves` and `entry_points`.
    std::vector<std::string_view> prefixes = {""};
    /// Whether a build may choose any other prefix. Such a prefix is recognised only if two markers have it.
    bool has_any_prefix = false;
    /// Functions, any one of which shows that a file holds this allocator.
    std::vector<std::string_view> markers;
    /// A function that marks a proxy: a file whose `malloc` and `operator new` only call this allocator's entry points.
    std::string_view proxy_marker;
    /// C strings that every build contains, to recognise one without symbols. Each ends in `|` here instead of NUL, or
    /// else heaptap's own binary would match.
    std::string_view strings;

    /// In addition to the standard entry points.
    std::vector<EntryPoints> entry_points;
    /// More entry points, without a prefix. They count only in a file whose `malloc` is this allocator's.
    std::vector<EntryPoints> replacements;
    /// Entry points that never call another allocating entry point, directly or indirectly.
    std::vector<std::string_view> leaves;
    /// The fast path first compares the size with this. The comparison locates the size in a function that computes it.
    std::int64_t max_small_bytes = 0;
    /// Whether the fast paths may be inlined. Inlined copies are found by their calls to slow paths that nothing else
    /// in the allocator uses.
    bool may_be_inlined = false;
    /// Functions of programs that count as entries if malloc has been inlined into them.
    std::vector<EntryPoints> wrappers;

    /// Returns only the functions that it identifies with certainty.
    std::vector<SlowPathFunction> (*find_slow_paths)(CallGraph& code) = nullptr;
    /// Fills in all but the prefix.
    AllocatorBuild (*read_build)(const FileContents& file) = nullptr;
    /// Returns a setting that is compiled into `file`, for ProcessSettings. Called for every file.
    std::optional<std::string> (*read_setting)(const FileContents& file, bool holds_allocator) = nullptr;
    /// The path of a symbolic link whose target string is the allocator's options.
    std::string (*options_link)(const AllocatorBuild& build) = nullptr;
    bool (*walks_stacks)(const AllocatorBuild& build, const ProcessSettings& settings) = nullptr;
    bool (*is_idle)(const ProcessSettings& settings) = nullptr;
    /// Called only if the build has a quantum.
    std::optional<std::uint64_t> (*rounded_size)(const AllocatorBuild& build, std::uint64_t size) = nullptr;
    /// Every heap of this allocator in a process, found without symbols.
    std::vector<std::unique_ptr<HeapLayout>> (*find_heaps)(MemoryReader& memory) = nullptr;
};

}  // namespace heaptap
