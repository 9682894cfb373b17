#pragma once

#include <vector>

#include "trace/probes/probe_site.h"

namespace heaptap {

/// The fast path of a `free` is a row of checks, each of which branches to the same call of `slow_path` with the block
/// in `argument`. Every free passes the first check of its row, so the probe goes there. Empty unless all the copies in
/// `function` are understood.
std::vector<Placement> find_inlined_frees(MachineCode& code, const AddressRange& function, std::uint64_t slow_path,
                                          Register argument);

}  // namespace heaptap
