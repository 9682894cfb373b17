#pragma once

#include "heap/looks/helper/copy_lanes.h"
#include "heap/looks/messages.h"

namespace heaptap::looks {

/// The walker's only descriptors, besides those of the lanes.
struct WalkerFiles {
    int heaptap = -1;
    int opener = -1;
    int core = -1;
};

/// Answers heaptap's questions until it hangs up. Returns the exit status.
int serve_as_walker(const WalkerFiles& files, CopyLanes& lanes, const Target& target);

}  // namespace heaptap::looks
