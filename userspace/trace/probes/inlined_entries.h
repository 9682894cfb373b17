// Link-time optimisation inlines an allocator's small entries into their callers, which then bypass the probes. Each
// inlined copy still calls the entry's slow path, so the copies are found among the slow path's callers.
//
// A copy without a fast path is probed on the slow path, and a copy of `free` on the first check of its fast path. A
// copy of `malloc` is probed only in a wrapper that the allocator lists, as if the wrapper were an entry. Any other
// copy is a blind spot.
#pragma once

#include "binary/unwind/machine_code.h"
#include "heap/allocators/allocator_entries.h"

namespace heaptap {

/// Prepends entries for the inlined copies to `found`. A copy that cannot be probed gets one with `cannot_be_probed`.
void add_inlined_entries(MachineCode& code, const FileContents& contents, FoundAllocators& found);

}  // namespace heaptap
