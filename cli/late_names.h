#pragma once

#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap::cli {

/// Gives functions, lines and inlined frames to the frames that have no source file, from whichever file in
/// `directories` has their build id, or with `fetches`, from debuginfod. Mentions the modules that still lack names.
void give_late_names(Snapshot& snapshot, const std::vector<std::string>& directories, bool fetches);

}  // namespace heaptap::cli
