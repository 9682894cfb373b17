#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// From the process's grounds, which it must have.
std::string verdict_reason_of(const Process& process);

}  // namespace heaptap
