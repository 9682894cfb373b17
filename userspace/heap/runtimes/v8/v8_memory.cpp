// V8's heap is made of chunks at multiples of 256 KiB, each with a header: src/heap/memory-chunk.h. The header's fields
// move in every version, so they are recognised by their values.
#include "heap/runtimes/v8/v8.h"

namespace heaptap::v8 {
namespace {

constexpr std::uint64_t kV8ChunkAlignment = 256 << 10;
using V8Record = std::array<std::uint64_t, 12>;

/// The chunk's size, if the record contains that size and the bounds of the chunk's object area. Otherwise 0.
std::uint64_t size_in_v8_record(const V8Record& record, std::uint64_t chunk) {
    constexpr std::uint64_t kMaxMargin = kV8ChunkAlignment / 2;  // the header, and guard pages around code
    const auto has_address = [&](AddressRange range) {
        return std::ranges::any_of(record, [&](std::uint64_t word) { return range.contains(word); });
    };
    const auto* size = std::ranges::find_if(record, [&](std::uint64_t bytes) {
        return bytes != 0 && bytes % 4096 == 0 && bytes < chunk && std::ranges::any_of(record, [&](std::uint64_t end) {
                   return end <= chunk + bytes && end + kMaxMargin > chunk + bytes &&
                          has_address({chunk + 1, std::min(end, chunk + kMaxMargin + 1)});
               });
    });
    return size == record.end() ? 0 : *size;
}

/// An object begins with a tagged pointer to its map, and the map of a map is its own map. With compressed pointers,
/// `Field` is a 32-bit offset from `base`. A map does not count, since memory that is filled with one odd value looks
/// like one.
template <typename Field>
bool is_v8_object(MemoryReader& memory, std::uint64_t base, Field map) {
    const auto map_of = [&](Field object) {
        return object % 4 == 1 ? memory.value_at<Field>(base + object - 1).value_or(0) : 0;
    };
    const Field meta_map = map_of(map);
    return meta_map != 0 && meta_map != map && map_of(meta_map) == meta_map;
}

/// 0 if no chunk begins there.
std::uint64_t v8_chunk_bytes(MemoryReader& memory, std::uint64_t chunk) {
    constexpr std::uint64_t kCageBytes = std::uint64_t{4} << 30U;
    const V8Record header = words_at<V8Record().size()>(memory, chunk);
    // Up to Node 22 the record is in the header. Later the header has flags and a pointer to the record, and the first
    // object follows.
    if (const std::uint64_t bytes = size_in_v8_record(header, chunk)) return bytes;
    if (is_pointer(header[1])) {
        if (const std::uint64_t bytes = size_in_v8_record(words_at<header.size()>(memory, header[1]), chunk))
            return bytes;
    }
    // A pooled chunk has no record, and in Chromium's sandbox the header has only the record's index.
    const bool has_object = is_v8_object(memory, 0, header[2]) ||
                            is_v8_object(memory, round_down(chunk, kCageBytes), static_cast<std::uint32_t>(header[2]));
    return has_object ? system_page_bytes() : 0;
}

class V8Finder final : public MemoryFinder {
  public:
    explicit V8Finder(bool is_in_use) : is_in_use_(is_in_use) {}

    void find(MemoryReader& memory, const std::vector<AddressRange>& unclaimed, RuntimeMap& map) override {
        std::vector<AddressRange> heap;
        for (const AddressRange piece : unclaimed) {
            if (!heap.empty() && piece.end <= heap.back().end) continue;
            const AddressRange* known = find_containing(heap_, piece.start);
            const bool is_unchanged = known != nullptr && known->start == piece.start && known->end == piece.end;
            const AddressRange chunks = is_unchanged ? piece : chunks_in(memory, piece);
            if (chunks.start < chunks.end) heap.push_back(chunks);
        }
        heap_ = std::move(heap);
        is_in_use_ |= !heap_.empty();
        if (!is_in_use_) return;
        map.runtimes.insert(&kRuntime);
        if (heap_.empty()) map.rest = &kV8OrOther;
        for (const AddressRange chunks : heap_) map.add(chunks, kV8Heap);
    }

  private:
    // V8 maps with MAP_NORESERVE, and puts guards around WebAssembly's memory. So the kernel merges chunks only with
    // each other, and everything after the first chunk in a mapping is V8's. A chunk of code may span several mappings.
    static AddressRange chunks_in(MemoryReader& memory, AddressRange piece) {
        if (round_up(piece.start, kV8ChunkAlignment) >= piece.end) return {};
        for (const AddressRange run : memory.resident_ranges(piece)) {
            for (auto chunk = round_up(run.start, kV8ChunkAlignment); chunk < run.end; chunk += kV8ChunkAlignment) {
                if (const std::uint64_t bytes = v8_chunk_bytes(memory, chunk))
                    return {chunk, std::max(piece.end, chunk + bytes)};
            }
        }
        return {};
    }

    bool is_in_use_;
    std::vector<AddressRange> heap_;  // in the last look
};

}  // namespace

std::unique_ptr<MemoryFinder> recognise_by_name(std::string_view file) {
    return file == "node" || file.starts_with("libnode.so") ? std::make_unique<V8Finder>(true) : nullptr;
}

// Node and Electron export V8's functions. Deno does not, nor do programs such as Envoy that seldom start V8.
std::unique_ptr<MemoryFinder> recognise(const ModuleFile& loaded) {
    constexpr std::uint64_t kMinBytesOfV8 = 8 << 20;
    if (loaded.symbols.find(kFrames.mark)) return std::make_unique<V8Finder>(true);
    const bool holds_v8 =
        size_of(loaded.module) >= kMinBytesOfV8 && loaded.contents.holds_bytes("v8::HandleScope::CreateHandle()");
    return holds_v8 ? std::make_unique<V8Finder>(false) : nullptr;
}

}  // namespace heaptap::v8
