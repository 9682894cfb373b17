#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

Fd open_perf_event(perf_event_attr attributes, Pid thread);
/// Opens a perf event on one thread and runs `program` for each occurrence. On failure, errno says why.
Fd link_perf_event(perf_event_attr attributes, Pid thread, int program, std::uint64_t cookie);

/// The same for the page faults of a thread and of the threads that it starts.
std::vector<Fd> link_page_faults(Pid thread, int program, std::uint64_t cookie);

}  // namespace heaptap
