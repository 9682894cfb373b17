#pragma once

#include "base/ids.h"

namespace heaptap {

/// Throws Error, with the cause and a remedy, unless `pid` is a process that can be followed and, if asked, traced.
void check_target(Pid pid, bool for_tracing);

}  // namespace heaptap
