// Cuts the marked tree of holders into findings.
//
// Each root is one finding, unless a few blocks below it lead to several large containers. In that case each container
// is a finding, in this look and all later ones. A few sample blocks of each large finding are remembered. If the
// finding loses half its bytes and the samples turn up on another path, that path becomes a finding under the old key.
// So a container keeps its series when its root changes.
#pragma once

#include <set>

#include "heap/census/roots.h"
#include "heap/census/tree.h"

namespace heaptap::census {

/// State that keeps the keys of findings stable between looks. The head of a finding is its topmost node.
struct FindingKeys {
    static constexpr std::size_t kMaxRemembered = 1 << 14;  // limits `cuts` and `swapped`

    struct Container {
        Key head{};
        std::uint64_t bytes = 0;
        std::vector<std::uint64_t> samples;  // the addresses of a few of its blocks
    };

    [[nodiscard]] Key key_of_head(Key head) const;
    /// Exchanges the finding keys of two heads. Swapping keeps the keys unique.
    void swap(Key head, Key other);

    std::set<Key> cuts;                 // the nodes below roots that are heads
    std::vector<Container> containers;  // the large findings of the last look
    std::map<Key, Key> swapped;         // from a head's key to its finding's, where they differ
};

struct MarkedHeap {
    const Inventory& inventory;
    const Graph& graph;
    const Roots& roots;
    const HolderTree& tree;  // after `add_up`
    Hidden hidden;
};

/// Adds the findings of blocks, the holders, and the findings of the witnesses.
void add_block_findings(const Pass& pass, const MarkedHeap& heap, FindingKeys& keys, Result& result);

}  // namespace heaptap::census
