#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::python {

RuntimeDescription describe(const LoadedRuntime& runtime);
std::unique_ptr<CopiedCode> make_code_table(const RuntimeDescription& description);
/// Replaces the interpreter's native frames with Python frames.
std::vector<std::uint64_t> merge_frames(const AppendedFrames& stack);

inline constexpr FrameReader kFrames{
    .kind = RUNTIME_PYTHON,
    .first_code = CODE_PYTHON,
    .last_code = CODE_PYTHON,
    .module = "[python]",
    .mark = "_PyEval_EvalFrameDefault",
    .describe = describe,
    .note_if_unreadable = "Its stacks have no Python frames: heaptap reads those of CPython 3.9 to 3.15.",
    .copied_code = make_code_table,
    .merge = merge_frames};

/// The heaps of pymalloc, the allocator for objects of up to 512 bytes.
std::vector<std::unique_ptr<HeapLayout>> find_heaps(MemoryReader& memory);
const ObjectModel& object_model();

inline constexpr Runtime kRuntime{.title = "Python",
                                  .file_stems = {"python", "libpython"},
                                  .library = "libpython",
                                  .frames = &kFrames,
                                  .find_heaps = find_heaps};

}  // namespace heaptap::python
