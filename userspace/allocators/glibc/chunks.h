#pragma once

#include "allocators/block_judge.h"
#include "allocators/glibc/format.h"

namespace heaptap::glibc {

/// Reads the headers of a block's chunk and of its neighbours.
class ChunkJudge final : public BlockJudge {
  public:
    Inspection::Verdict judge(MemoryReader& memory, std::uint64_t address, std::uint64_t size) override;
};

}  // namespace heaptap::glibc
