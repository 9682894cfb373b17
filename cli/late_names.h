#pragma once

#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap::cli {

/// Gives functions, lines and inlined frames to the frames that have no source file, from whichever file in
/// `directories` has their build id. Returns, printable, the modules that have no such file and still lack names.
std::vector<std::string> give_late_names(Snapshot& snapshot, const std::vector<std::string>& directories);

}  // namespace heaptap::cli
