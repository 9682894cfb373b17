#pragma once

#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap::cli {

/// Symbolises the frames that have no source file, using debug files matched by build id in `directories` or, with
/// `fetches`, from debuginfod. Reports the modules that still lack names.
void give_late_names(Snapshot& snapshot, const std::vector<std::string>& directories, bool fetches);

}  // namespace heaptap::cli
