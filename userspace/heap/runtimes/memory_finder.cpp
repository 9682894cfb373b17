#include "heap/runtimes/memory_finder.h"

namespace heaptap {

std::vector<FoundWord> nonzero_words(MemoryReader& memory, AddressRange range, std::size_t max_count) {
    constexpr std::uint64_t kPieceBytes = 16 << 10;
    std::vector<FoundWord> found;
    std::vector<std::uint64_t> words;
    for (const AddressRange resident : memory.resident_ranges(range)) {
        for (std::uint64_t start = resident.start; start < resident.end; start += kPieceBytes) {
            words.resize(std::min(kPieceBytes, resident.end - start) / 8);
            memory.read_resident(start, std::as_writable_bytes(std::span(words)));
            for (std::size_t index = 0; index < words.size(); index++) {
                if (words[index] != 0) found.push_back({start + 8 * index, words[index]});
                if (found.size() == max_count) return found;
            }
        }
    }
    return found;
}

std::vector<FoundWord> pointers_in_variables(MemoryReader& memory, AddressRange module, std::uint64_t alignment) {
    constexpr std::size_t kMaxPointers = 1 << 16;
    std::vector<FoundWord> pointers;
    TableReader reader(memory);
    for (const StaticData& data : static_data(memory, 0)) {
        if (!module.contains(data.start)) continue;
        const StaticData own{{data.start, std::min(data.end, module.end)}};
        own.scan(reader, [&](std::uint64_t place, std::uint64_t word) {
            if (is_pointer(word, alignment) && !module.contains(word) && reader.is_anonymous(word))
                pointers.push_back({place, word});
            return pointers.size() < kMaxPointers;
        });
    }
    return pointers;
}

}  // namespace heaptap
