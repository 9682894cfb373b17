// Link-time optimisation copies an allocator's small entries into their callers, which then pass no probe. Each copy
// still leads to the entry's slow path, so the callers of that are where the copies are.
//
// A copy without a fast path is probed on the slow path, and a copy of `free` on the first check of its fast path. A
// copy of `malloc` is probed only in a wrapper that the allocator lists, as if that were an entry. Any other is a blind
// spot.
#pragma once

#include "binary/unwind/machine_code.h"
#include "heap/allocators/allocator_entries.h"

namespace heaptap {

/// Puts entries for the copies before those in `found`. A copy that cannot be probed gets one with `cannot_be_probed`.
void add_inlined_entries(MachineCode& code, const FileContents& contents, FoundAllocators& found);

}  // namespace heaptap
