// Made-up snapshots for the tests and benchmarks of views.
#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include "snapshot/snapshot.h"

namespace heaptap::test {

constexpr Bytes kMiB = Bytes{1} << 20U;
/// 2026-03-01 12:00:00 UTC
constexpr WallTime kNoon{std::chrono::seconds(1772366400)};

/// Adds a running process with an exact, empty heap.
Process& add_process(Snapshot& snapshot, int pid, const std::string& comm);
/// Adds a frame for each function, innermost first, at shop.cpp:10, shop.cpp:20 and so on.
Stack add_stack(Snapshot& snapshot, const std::vector<std::string>& functions);
/// Adds a site to the last process: one live block of `live_bytes`, and one as large that was freed after the peak.
/// Call `sum_sites` after changing it.
Site& add_site(Snapshot& snapshot, const std::vector<std::string>& functions, Bytes live_bytes);

/// `shop` (pid 412) with 7 MiB live: 4 in `remember`, 2 in `parse` and 1 without a stack. Only `parse` grows.
Snapshot shop_snapshot();
/// The same as an attached trace: sampled, windowed, and not from the start.
Snapshot estimated_shop_snapshot();

/// A server whose master (pid 100) idles, with running workers 101 to 103 and `ended` workers that were larger.
/// The RSS of worker 102, the smallest, grows; no heap does.
Snapshot server_snapshot(int ended = 0);
BlindSpot shared_zone();

/// One process with stacks of 16 to 24 frames. Each site has a frame of its own, and ten sites share a caller.
Snapshot large_snapshot(std::size_t sites);

}  // namespace heaptap::test
