// Warnings on what a trace cannot see, shared by all views. They go above the figures, which they may invalidate.
#pragma once

#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap {

struct Warning {
    std::string label;                 // `Cannot see` or `Not traced`
    std::string text;                  // names the process
    std::vector<std::string> details;  // a line each
    std::string next_step;             // may be empty
};

/// The blind spots of one process, and its untraced descendants.
std::vector<Warning> process_warnings(const Process& process);
/// The same for all of `ranked`. Each cause gets one warning, for its first process, which lists the others.
std::vector<Warning> warnings(const std::vector<const Process*>& ranked);
/// A warning as one line, for formats that have only comments.
std::string warning_line(const Warning& warning);

/// The text for an empty list of growing callers. It says that none grows only if that is known; otherwise that it is
/// too early to tell, or that the cause cannot be seen.
std::string no_growth_text(const Process& process);

}  // namespace heaptap
