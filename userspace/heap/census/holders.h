// Finds who holds the blocks of one look, and which are lost.
#pragma once

#include "heap/census/findings.h"
#include "heap/census/mark.h"

namespace heaptap::census {

/// State that keeps holders and keys stable between looks.
struct HolderHistory {
    GuessedVariables guessed_variables;
    FindingKeys keys;
    Paths paths;
    std::uint64_t lost_checksum = 0;
};

/// All but `add_findings` throw OverLimit.
class HolderSearch {
  public:
    HolderSearch(const Pass& pass, Inventory& inventory, Graph& graph, HolderHistory& history);

    void read_roots(const AddressSpace& space);
    /// For memory that has not changed since the walk.
    void mark();
    /// Reads the process again, up to three times, until the set of unreachable blocks is stable.
    void mark_while_changing(const OpenMemory& open_memory, const Layouts& layouts);
    /// Takes the place of all the above for an inventory of a sample, whose blocks have not been read yet.
    void mark_sample(const OpenMemory& open_memory, const Layouts& layouts, const AddressSpace& space);
    void add_findings(Result& result);

  private:
    void remember_paths();
    [[nodiscard]] Amount unpointed() const;
    [[nodiscard]] std::uint64_t lost_checksum() const;
    [[nodiscard]] Hidden hidden() const;

    const Pass& pass_;
    Inventory& inventory_;
    Graph& graph_;
    HolderHistory& history_;
    const AddressSpace* space_ = nullptr;  // of the first reading
    RootReadings readings_;
    std::optional<Roots> roots_;
    std::optional<HolderTree> tree_;
    std::uint64_t cut_off_bytes_ = 0;  // unchanged, but pointed to only by unsettled blocks
    bool has_unread_blocks_ = false;   // in a sample, where they have no vertices
};

}  // namespace heaptap::census
