#pragma once

#include <linux/perf_event.h>

#include <cstdint>
#include <vector>

#include "base/fd.h"
#include "base/ids.h"

namespace heaptap {

Fd open_perf_event(perf_event_attr attributes, Pid thread, int group = -1);
constexpr std::uint64_t kNoCookie = 0;
/// Opens a perf event on one thread and runs `program` for each occurrence. On failure, errno says why.
Fd link_perf_event(perf_event_attr attributes, Pid thread, int program, std::uint64_t cookie);

/// Perf events for the page faults of a thread and of the threads that it starts. While enabled, they run a program.
struct FaultEvents {
    std::vector<Fd> group;  // its leader first
    int error = 0;

    void set_enabled(bool enabled) const;
};

/// The events start disabled. There is no cookie, since the events that new threads inherit would not have it. Without
/// `is_recent_kernel`, child processes inherit the events too.
FaultEvents link_page_faults(Pid thread, int program, bool is_recent_kernel);

}  // namespace heaptap
