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

/// For an allocator that links a freed block into a list through its first word. Larger blocks than `max_listed_bytes`
/// go back as whole pages, without being written to.
class FreeListJudge final : public BlockJudge {
  public:
    explicit FreeListJudge(std::uint64_t max_listed_bytes) : max_listed_bytes_(max_listed_bytes) {}

    Inspection::Verdict judge(MemoryReader& /*memory*/, std::uint64_t /*address*/, std::uint64_t size) override {
        return size <= max_listed_bytes_ ? Inspection::Verdict::MarksItsFrees : Inspection::Verdict::Unknown;
    }

  private:
    std::uint64_t max_listed_bytes_;
};

}  // namespace heaptap
