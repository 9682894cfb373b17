#pragma once

#include "heap/looks/look.h"
#include "system/process/core_layout.h"

namespace heaptap::looks {

/// Whether the address space that `process` was opened on is gone, by exit or exec.
bool has_ended(const ProcessAccess& process);

/// `thread` is a thread of the process that still has its address space. `access` was opened on that thread.
Identity read_identity(Pid pid, Pid thread, std::shared_ptr<ProcessAccess> access);
Identity identity_of(const CoreLayout& core, int file);

}  // namespace heaptap::looks
