// The one place where a process gets its verdict.
#pragma once

#include "explain/judge.h"
#include "snapshot/snapshot.h"

namespace heaptap {

/// Its findings must have their rates and ceilings. Fills in the verdict, its reason, and the figures that go with it.
void decide(Process& process, Judgement judgement);

}  // namespace heaptap
