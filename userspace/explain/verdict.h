// The one place where a process gets its verdict.
#pragma once

#include "explain/judge.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Fills in the verdict, its grounds and the related figures. The findings must already have their rates and ceilings.
void decide(Process& process, Judgement judgement);

}  // namespace heaptap
