#pragma once

#include <memory>
#include <unordered_map>

#include "allocators/block_inspector.h"
#include "ledger/heap_ledger.h"
#include "sources/heap/heap_probes.h"

namespace heaptap {

/// Reads the memory of a process for the fate of the blocks whose frees may have fallen between windows.
class BlockWatch {
  public:
    BlockWatch(SourceContext& context, const Subject& subject, const HeapProbes& probes)
        : context_(context), subject_(subject), probes_(probes) {}

    /// Returns the blocks that are dead, which the ledger and the kernel have then forgotten.
    std::vector<TrackedBlock> inspect(HeapLedger& ledger, Survivors::Scope scope);
    /// If most blocks could not be judged.
    [[nodiscard]] std::optional<BlindSpot> blind_spot() const;

  private:
    std::unordered_map<std::uint64_t, Inspection> look_at(const std::vector<TrackedBlock>& blocks);

    SourceContext& context_;
    const Subject& subject_;
    const HeapProbes& probes_;
    std::shared_ptr<BlockInspector> inspector_;  // shared with the errand
    std::uint64_t looks_ = 0;
    std::uint64_t looks_in_vain_ = 0;
};

}  // namespace heaptap
