#pragma once

#include <compare>

#include "base/ids.h"
#include "bpf/core/abi.h"

namespace heaptap {

/// One of the switches of a trace.
struct SwitchId {
    TraceId trace{};
    meter_kind meter = METER_HEAP;

    auto operator<=>(const SwitchId&) const = default;  // NOLINT(modernize-use-nullptr): its own 0
};

}  // namespace heaptap
