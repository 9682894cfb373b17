#pragma once

#include <map>
#include <memory>
#include <string>

#include "allocators/allocators.h"

namespace heaptap {

/// Looks at the blocks of one running process for evidence of whether they are still alive. It only reads.
class BlockInspector {
  public:
    /// `path` is the allocator's file, as the process names it. Of two copies of one allocator, the first is kept.
    void add(AllocatorKind kind, const AllocatorBuild& build, const std::string& path);
    /// Unknown, and never Freed, if the answer lies in a page that is not resident.
    Inspection inspect(MemoryReader& memory, AllocatorKind kind, std::uint64_t address, std::uint64_t size);

  private:
    Inspection::Verdict judge(MemoryReader& memory, AllocatorKind kind, std::uint64_t address, std::uint64_t size);

    std::map<AllocatorKind, std::unique_ptr<BlockJudge>> judges_;
};

}  // namespace heaptap
