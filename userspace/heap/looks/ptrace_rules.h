// Explains why the kernel forbids a census of a process.
#pragma once

#include <string>

#include "base/ids.h"

namespace heaptap::looks {

/// The inputs of the kernel's access check when heaptap opens a process's memory.
struct PtraceRules {
    bool is_root = false;
    bool has_capability = false;  // CAP_SYS_PTRACE
    bool is_same_user = false;
    bool is_dumpable = true;
    int yama_scope = 0;
};

/// The rule that forbids reading a process, and what to change.
std::string why_forbidden(const PtraceRules& rules);
std::string why_forbidden(Pid pid);

}  // namespace heaptap::looks
