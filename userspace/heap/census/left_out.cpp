#include "heap/census/left_out.h"

#include "heap/census/word_reader.h"

namespace heaptap::census {

// If the core does not list the mapping, the only evidence is a pointer to its start. Stacks and the C library are not
// searched for such pointers, since they keep the addresses of guard pages and of files that the loader has unmapped.
bool lacks_used_mapping(const Pass& pass, const Inventory& inventory, const AddressSpace& space, const Graph& graph,
                        const HolderTree& tree) {
    constexpr std::uint32_t kSmallNumber = 1 << 20;  // below this, assume an integer written over half a stale pointer
    MemoryReader& memory = pass.memory;
    const std::uint64_t page_mask = system_page_bytes() - 1;
    WordReader reader(memory);
    bool is_found = false;
    const auto search = [&](AddressRange range, const auto& counts) {
        reader.for_each_window(range, [&](std::uint64_t start, Words words) {
            pass.report("looking for memory that the core lacks", start - range.start, size_of(range));
            for (std::size_t at = 0; at < words.size() && !is_found; at++) {
                const std::uint64_t word = words[at];
                is_found = (word & page_mask) == 0 && static_cast<std::uint32_t>(word) >= kSmallNumber &&
                           memory.may_be_left_out(word) && memory.mapping_at(word) == nullptr && counts(start + 8 * at);
            }
        });
    };
    for (const Region& region : space.regions) {
        if (!region.root || region.kind == MemoryKind::ThreadStacks) continue;
        const bool is_global = region.root->place == Root::Place::Global;
        if (!is_global && memory.may_be_left_out(region.start)) return true;
        if (is_global && rank_of_module(region.root->module) <= Rank::Library)
            search(region, [](std::uint64_t) { return true; });
    }
    for (const AddressRange range : inventory.claimed) {
        search(range, [&](std::uint64_t address) {
            const BlockId block = inventory.blocks.find(address);
            if (block == kNoBlock) return false;
            const Node& node = tree[graph.vertices[block].node];
            return !node.is_lost && node.rank <= Rank::Borrowed;
        });
    }
    return is_found;
}

}  // namespace heaptap::census
