#pragma once

#include "allocators/block_judge.h"

namespace heaptap::glibc {

/// The size of the chunk that holds a request, with its 8-byte header.
std::uint64_t chunk_size(std::uint64_t request);

/// Reads the headers of a block's chunk and of its neighbours.
class ChunkJudge final : public BlockJudge {
  public:
    Inspection::Verdict judge(MemoryReader& memory, std::uint64_t address, std::uint64_t size) override;
};

}  // namespace heaptap::glibc
