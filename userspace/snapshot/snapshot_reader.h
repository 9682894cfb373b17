#pragma once

#include <string_view>

#include "snapshot/snapshot.h"

namespace heaptap {

/// Checks syntax, format, version and types, but not whether the values agree with each other. Throws Error.
Snapshot read_snapshot_json(std::string_view text);

}  // namespace heaptap
