// From PHP 7, a Zend heap is made of aligned chunks of 2 MiB, and of a mapping for each larger block:
// Zend/zend_alloc.c. Each chunk begins with a pointer to the heap's record, which lies in the first chunk.
#include "heap/runtimes/php/php.h"

namespace heaptap::php {
namespace {

constexpr std::uint64_t kZendChunkBytes = 2 << 20;

// In the heap's record, the list of huge blocks comes just before the pointer to the first chunk.
void add_huge_zend_blocks(MemoryReader& memory, std::uint64_t heap, RuntimeMap& map) {
    constexpr int kMaxBlocks = 1 << 16;
    const auto record = words_at<64>(memory, heap);
    const auto* first_chunk = std::find(record.begin() + 1, record.end(), round_down(heap, kZendChunkBytes));
    std::uint64_t entry = first_chunk == record.end() ? 0 : first_chunk[-1];
    for (int count = 0; count < kMaxBlocks && entry != 0; count++) {
        const auto [start, bytes, next] = words_at<3>(memory, entry);
        if (!is_pointer(start, kZendChunkBytes) || !is_pointer(bytes, system_page_bytes())) return;
        map.add({start, start + bytes}, kPhpHeap);
        entry = next;
    }
}

class PhpFinder final : public MemoryFinder {
  public:
    void find(MemoryReader& memory, const std::vector<AddressRange>& unclaimed, RuntimeMap& map) override {
        constexpr std::uint64_t kMaxRecordOffset = 256;
        map.runtimes.insert(&kRuntime);
        for (const AddressRange piece : unclaimed) {
            if (round_up(piece.start, kZendChunkBytes) + kZendChunkBytes > piece.end) continue;
            for (const AddressRange run : memory.resident_ranges(piece)) {
                for (auto chunk = round_up(run.start, kZendChunkBytes); chunk < run.end; chunk += kZendChunkBytes) {
                    const std::uint64_t heap = word_at(memory, chunk);
                    const std::uint64_t first = round_down(heap, kZendChunkBytes);
                    if (heap == first || heap - first > kMaxRecordOffset || word_at(memory, first) != heap) continue;
                    map.add({chunk, chunk + kZendChunkBytes}, kPhpHeap);
                    if (chunk == first) add_huge_zend_blocks(memory, heap, map);
                }
            }
        }
    }
};

}  // namespace

std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded) {
    return loaded.symbols.find("zend_mm_startup") ? std::make_unique<PhpFinder>() : nullptr;
}

}  // namespace heaptap::php
