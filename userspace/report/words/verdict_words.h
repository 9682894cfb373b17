#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// `process.grounds` must be set.
std::string verdict_reason_of(const Process& process);

}  // namespace heaptap
