#pragma once

#include <string>

#include "snapshot/snapshot.h"

namespace heaptap {

/// The largest program images by true max RSS, beside what getrusage claims where that differs.
std::string maxrss_report(const Snapshot& snapshot);

}  // namespace heaptap
