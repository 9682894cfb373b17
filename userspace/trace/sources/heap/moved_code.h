// Keeps a program alive when it copies its probed code to anonymous memory. bpf/sources/code_changes.bpf.h stops the
// process for the repair.
#pragma once

#include <vector>

#include "trace/frames/image_code.h"
#include "trace/kernel/breakpoint_table.h"

namespace heaptap {

/// Whether any of its probes lies in code that is no longer mapped from its file.
bool has_moved(const MappedAllocator& allocator);

/// The address ranges that hold, or could hold, breakpoints.
code_guard guard_for(const CodeSummary& code);

std::vector<Breakpoint> breakpoints_of(const CodeSummary& code);

/// The breakpoints whose addresses are no longer mapped from their file.
std::vector<Breakpoint> copied_breakpoints(Pid thread, std::vector<Breakpoint> breakpoints);
/// Removes the copied breakpoints from a stopped process. Returns false if the kernel refuses the write.
bool restore_code(Pid thread, const std::vector<Breakpoint>& copies);

}  // namespace heaptap
