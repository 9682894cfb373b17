#include "heap/allocators/slabs/page_tree.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxTreeLeaves = 1 << 16;

std::uint64_t bits_of(std::uint64_t value, unsigned first, unsigned count) {
    return value >> first & ((std::uint64_t{1} << count) - 1);
}

}  // namespace

std::uint64_t PageTree::root_index(std::uint64_t address) const {
    return address >> (page_bits + leaf_bits + middle_bits);
}

std::uint64_t PageTree::middle_index(std::uint64_t address) const {
    return bits_of(address, page_bits + leaf_bits, middle_bits);
}

std::uint64_t PageTree::leaf_index(std::uint64_t address) const { return bits_of(address, page_bits, leaf_bits); }

std::uint64_t PageTree::entry_place(TableReader& reader, std::uint64_t address) const {
    if (root_index(address) >> root_bits != 0) return 0;
    std::uint64_t node = reader.word(root + root_index(address) * 8);
    if (node != 0 && middle_bits != 0) node = reader.word(node + middle_index(address) * 8);
    return node != 0 ? node + leaf_index(address) * entry_bytes : 0;
}

std::uint64_t PageTree::entry(TableReader& reader, std::uint64_t address) const {
    const std::uint64_t place = entry_place(reader, address);
    return place != 0 ? reader.word(place) : 0;
}

std::vector<PageTree::Leaf> PageTree::leaves(TableReader& reader) const {
    std::vector<Leaf> leaves;
    const auto add = [&](std::uint64_t place, std::uint64_t number) {
        if (is_pointer(place, entry_bytes)) leaves.push_back({place, number << (page_bits + leaf_bits)});
        return leaves.size() < kMaxTreeLeaves;
    };
    reader.scan(root_range(), [&](std::uint64_t place, std::uint64_t node) {
        const std::uint64_t index = (place - root) / 8;
        if (middle_bits == 0) return add(node, index);
        if (!is_pointer(node)) return true;
        reader.scan({node, node + (std::uint64_t{8} << middle_bits)}, [&](std::uint64_t slot, std::uint64_t leaf) {
            return add(leaf, index << middle_bits | (slot - node) / 8);
        });
        return leaves.size() < kMaxTreeLeaves;
    });
    return leaves;
}

void PageTree::list(TableReader& reader, SlabWalk& walk,
                    const std::function<void(AddressRange, std::uint64_t)>& visit) const {
    constexpr std::uint64_t kPiece = TableReader::kPageBytes;
    walk.table(root_range());
    for (const Leaf& leaf : leaves(reader)) {
        const std::uint64_t leaf_end = leaf.place + leaf_bytes();
        const auto address_for = [&](std::uint64_t place) {
            return leaf.first_address + ((place - leaf.place) / entry_bytes << page_bits);
        };
        walk.table({leaf.place, leaf_end});
        for (std::uint64_t start = leaf.place, end = 0; start < leaf_end; start = end) {
            end = std::min(round_down(start, kPiece) + kPiece, leaf_end);
            if (reader.exhausted()) return;
            if (address_for(end) <= walk.position()) continue;
            const std::uint64_t blind_reads = reader.blind_reads();
            const auto words = reader.get<TableReader::PageWords>(round_down(start, kPiece));
            if (reader.blind_reads() != blind_reads) walk.lost({address_for(start), address_for(end)});
            if (!words || *words == TableReader::PageWords{}) continue;
            for (std::uint64_t place = start; place < end; place += entry_bytes) {
                const std::uint64_t word = (*words)[place % kPiece / 8];
                if (word == 0) continue;
                const std::uint64_t address = address_for(place);
                if (address >= walk.position()) visit({address, address + page_bytes()}, word);
            }
        }
    }
}

}  // namespace heaptap
