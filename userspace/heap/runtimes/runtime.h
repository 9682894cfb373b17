// The description of one language runtime, which its subfolder provides.
#pragma once

#include "heap/allocators/heap_layout.h"
#include "heap/runtimes/frame_reader.h"
#include "heap/runtimes/memory_finder.h"

namespace heaptap {

/// Any of the pointers may be null, which means "unknown" or "none".
struct Runtime {
    std::string_view title;  // as in "the JVM's own heap"
    /// The names of the files that contain the runtime, without version and `.so`.
    std::array<std::string_view, 2> file_stems;
    /// The prefix of its library's name. That library's globals rank as the program's own.
    std::string_view library;

    const FrameReader* frames = nullptr;

    /// Heaps whose blocks can be read, and perhaps their objects.
    std::vector<std::unique_ptr<HeapLayout>> (*find_heaps)(MemoryReader& memory) = nullptr;

    // These classify its other memory, without reading blocks. Both return null for a file without the runtime.
    std::unique_ptr<MemoryFinder> (*finder)(const ModuleFile& loaded) = nullptr;
    std::unique_ptr<MemoryFinder> (*finder_by_name)(std::string_view file) = nullptr;  // if the file cannot be opened
    std::span<const RuntimePart* const> parts;
    const RuntimePart* collected_heap = nullptr;  // a garbage-collected heap, whose size allows no verdict
};

std::span<const Runtime* const> known_runtimes();

/// The heaps of allocators first, then those of runtimes.
std::vector<std::unique_ptr<HeapLayout>> find_all_heaps(MemoryReader& memory);
const RuntimePart* runtime_part_named(std::string_view name);

/// Throws if no runtime is of that kind.
const FrameReader& frame_reader(runtime_kind kind);
/// Null for a frame that is no runtime's.
const FrameReader* frame_reader_of(generated_kind kind);
/// The runtimes in `file` whose frames can be read, as a set of RUNTIME_BIT.
std::uint32_t runtimes_in(const ElfFile& file);

}  // namespace heaptap
