#pragma once

#include "base/ids.h"
#include "ledger/survivors.h"

namespace heaptap {

/// What the chunk headers of glibc's malloc say of a block.
Inspection::Verdict judge_glibc_chunk(Pid thread, std::uint64_t address, std::uint64_t size);

}  // namespace heaptap
