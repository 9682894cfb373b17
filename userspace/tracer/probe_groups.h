#pragma once

#include "probes/probe_plan.h"
#include "tracer/budget/governor.h"

namespace heaptap {

/// Turns a plan into the sites and cookies that the BPF programs read. Probes are numbered from `first_number`.
ProbeGroup make_probe_group(SharedHandle file, AllocatorKind kind, const std::vector<Probe>& probes, std::uint32_t slot,
                            std::uint32_t first_number);

}  // namespace heaptap
