#pragma once

#include "heap/looks/messages.h"
#include "system/cgroup/oom_kills.h"

namespace heaptap::looks {

/// heaptap's side of an opener and its walker.
struct CensusHelper {
    /// Throws Error.
    CensusHelper(const Start& start, bool is_cramped_by_room);

    bool is_cramped;      // its memory limit was lowered to fit heaptap's cgroup
    bool is_idle = true;  // false from a question until its whole answer, and so for good if that fails
    std::vector<SubjectId> subjects;
    std::uint32_t subjects_ever = 0;
    OomKillCounter oom_kills{Pid{getpid()}};
    Opener opener{kHelperName};
    Fd walker;
};

}  // namespace heaptap::looks
