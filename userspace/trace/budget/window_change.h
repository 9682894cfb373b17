#pragma once

#include "trace/budget/switch_id.h"
#include "trace/ledger/heap_ledger.h"

namespace heaptap {

struct WindowChange {
    enum class Kind : std::uint8_t {
        Opened,
        Closed,
        GapGrew,
        Dropped,  // the keeper closed the window at some unknown time
        GaveUp,   // this kernel cannot hold the budget
        Failed,
    };
    SwitchId id{};
    Instant time;
    Kind kind = Kind::Opened;
    WindowEnd end;   // for Closed
    Progress gap{};  // for Opened and GapGrew
    int error = 0;   // for Failed
};

}  // namespace heaptap
