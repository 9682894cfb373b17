#pragma once

#include <map>
#include <memory>
#include <set>
#include <span>
#include <string>
#include <vector>

#include "allocators/allocators.h"
#include "base/inspection.h"

namespace heaptap {

/// Looks at the blocks of one running process for evidence of whether they are still alive. It only reads.
class BlockInspector {
  public:
    struct Block {
        AllocatorKind kind;
        std::uint64_t address;
        std::uint64_t size;  // that was asked for
    };

    /// `path` is the allocator's file, as the process names it.
    void add(AllocatorKind kind, const AllocatorBuild& build, const std::string& path);
    /// Unknown, and never Freed, if the answer lies in a page that is not resident.
    Inspection inspect(MemoryReader& memory, AllocatorKind kind, std::uint64_t address, std::uint64_t size);
    /// Much cheaper than one at a time, since each call reads the threads' caches.
    std::vector<Inspection> inspect(MemoryReader& memory, std::span<const Block> blocks);

  private:
    struct Copies {
        std::set<std::string> paths;
        std::uint64_t max_listed_bytes = 0;
        std::unique_ptr<BlockJudge> judge;
        std::vector<std::unique_ptr<HeapLayout>> heaps;
        unsigned calls_until_search = 0;
    };

    static std::vector<Inspection::Verdict> judge(MemoryReader& memory, const Allocator& allocator, Copies& copies,
                                                  std::span<const Block> blocks);

    std::map<AllocatorKind, Copies> allocators_;
};

}  // namespace heaptap
