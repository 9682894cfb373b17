// Keeps a program alive that copies its probed code to anonymous memory. bpf/sources/code_changes.bpf.h stops it.
#pragma once

#include <vector>

#include "frames/image_code.h"
#include "process/proc.h"

namespace heaptap {

/// Whether any of its probes lies in code that is no longer mapped from its file.
bool has_moved(const MappedAllocator& allocator);

/// The address ranges that hold, or could hold, breakpoints.
code_guard guard_for(const CodeSurvey& code);

/// Waits for `thread` to stop, takes the breakpoints out of the process's copy of its code, and lets it go on.
void release_mover(Proc& proc, Pid pid, Pid thread, const CodeSurvey& code);

}  // namespace heaptap
