// Slow paths have no symbols in most builds, so they are found by decoding from `malloc`. Code of an unknown shape is
// not probed. If an entry has a probe on the same `ret`, the slow path's probe goes on the instruction before.
#pragma once

#include "binary/unwind/machine_code.h"
#include "heap/allocators/allocator_entries.h"
#include "heap/allocators/file_contents.h"
#include "trace/probes/probe_plan.h"

namespace heaptap {

/// Fills in the slow-path sets and `inner_code` of plans that have their entry probes. Leaves Probe::code unset.
void plan_slow_paths(const ElfFile& file, MachineCode& code, const FileContents& contents, const FoundAllocators& found,
                     std::vector<ProbePlan>& plans);

}  // namespace heaptap
