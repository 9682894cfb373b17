#pragma once

#include "heap/looks/messages.h"

namespace heaptap::looks {

/// The walker's only descriptors. It gets either `memory` and `page_map`, or `core`.
struct WalkerFiles {
    int heaptap = -1;
    int opener = -1;
    int memory = -1;
    int page_map = -1;
    int core = -1;
};

/// Answers heaptap's questions until it hangs up. Returns the exit status.
int serve_as_walker(const WalkerFiles& files, const Target& target);

}  // namespace heaptap::looks
