#pragma once

#include <cstdint>

#include "base/inspection.h"
#include "process/memory.h"

namespace heaptap {

/// Says whether one allocator, in one process, still has a block in use.
class BlockJudge {
  public:
    BlockJudge() = default;
    BlockJudge(const BlockJudge&) = delete;
    BlockJudge& operator=(const BlockJudge&) = delete;
    virtual ~BlockJudge() = default;

    /// It may take memory that it cannot read for a sign of a freed block: BlockInspector checks why the read failed.
    virtual Inspection::Verdict judge(MemoryReader& memory, std::uint64_t address, std::uint64_t size) = 0;
};

}  // namespace heaptap
