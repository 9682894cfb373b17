#pragma once

#include "allocators/allocator_entries.h"
#include "allocators/file_contents.h"
#include "probes/probe_plan.h"
#include "unwind/machine_code.h"

namespace heaptap {

/// Fills in the slow-path sets and `inner_code` of plans whose entries have their probes, all but each probe's `code`.
void plan_slow_paths(const ElfFile& file, MachineCode& code, const FileContents& contents, const FoundAllocators& found,
                     std::vector<ProbePlan>& plans);

}  // namespace heaptap
