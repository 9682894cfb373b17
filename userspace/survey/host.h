// What this machine allows a census.
#pragma once

#include <cstdint>
#include <string>

#include "base/ids.h"

namespace heaptap::survey {

/// What could be taken without pressing on the machine or on heaptap's own cgroup, which may be the process's too.
std::uint64_t spare_memory_bytes();

/// What the kernel weighs when heaptap opens a process's memory.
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

}  // namespace heaptap::survey
