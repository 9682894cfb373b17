#pragma once

#include "snapshot/snapshot.h"

namespace heaptap {

/// Picks the caller of each finding that has a stack, and puts growth and caller into its summary: `responses_by_url
/// holds 227 MiB and gains 1.10 MiB/s: 412 shop::Response, allocated in cache_response (cache.cpp:18)`. It may be done
/// again, after frames have been given names or with other `skip_frames`.
void complete_summaries(Snapshot& snapshot, const std::vector<std::string>& skip_frames);

/// Null if the finding has no stack.
const Frame* caller_frame(const Snapshot& snapshot, const Finding& finding);

}  // namespace heaptap
