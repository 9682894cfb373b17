// From a frame to its Java methods and lines. The encodings are those of src/hotspot/share/code/compressedStream.cpp,
// code/scopeDesc.cpp and oops/method.cpp.
#include "heap/runtimes/hotspot/hotspot.h"

namespace heaptap::hotspot {
namespace {

class MethodNamer {
  public:
    MethodNamer(const RuntimeDescription& description, MemoryReader& memory)
        : layout_(description.layout.hotspot), fields_(description.fields), memory_(memory) {}

    /// `index` is a bytecode index.
    SourceFrame method_at(std::uint64_t method, std::optional<std::uint32_t> index) {
        const auto const_method = read<std::uint64_t>(method + layout_.const_method);
        const auto pool = member<std::uint64_t>(const_method, kConstants);
        const auto entry = [&](std::uint64_t number) {
            return symbol(read<std::uint64_t>(pool + fields_[kPoolBytes] + 8 * number) & ~1ULL);
        };
        std::string owner = symbol(member<std::uint64_t>(member<std::uint64_t>(pool, kPoolHolder), kClassName));
        const std::string own = entry(member<std::uint16_t>(const_method, kNameIndex));
        if (owner.empty() || own.empty()) return {};
        const std::string folder = owner.substr(0, owner.rfind('/') + 1);
        std::ranges::replace(owner, '/', '.');
        SourceFrame frame{.function = owner + "." + own};
        if (const auto file = member<std::uint16_t>(pool, kSourceFileIndex); file != 0)
            frame.file = folder + entry(file);
        if (frame.file && index) frame.line = line_of(const_method, *index);
        return frame;
    }

    /// Innermost first, including inlined methods.
    std::vector<SourceFrame> compiled_methods_at(std::uint64_t address) {
        constexpr std::size_t kMaxInlined = 63;
        const std::uint64_t blob = blob_at(address);
        if (blob == 0) return {};
        if (member<std::uint16_t>(blob, kBlobHeaderSize) != fields_[kNmethodBytes]) return {{.function = "[stub]"}};
        const DebugInfo info = debug_info_of(blob);
        std::vector<SourceFrame> frames;
        for (std::uint32_t scope = scope_at(info, address); scope != 0 && frames.size() < kMaxInlined;) {
            constexpr std::size_t kMaxScopeBytes = 15;
            const ByteBuffer bytes = bytes_at(info.scopes + scope, kMaxScopeBytes);
            ByteReader reader(bytes);
            scope = read_number(reader);
            const std::uint64_t method_number = read_number(reader);  // counts from 1
            const std::uint32_t index = read_number(reader);          // counts from 1; 0 at the method's entry
            frames.push_back(
                method_at(read<std::uint64_t>(info.methods + 8 * (method_number - 1)), std::max(index, 1U) - 1));
        }
        SourceFrame outermost = method_at(member<std::uint64_t>(blob, kMethod), std::nullopt);
        if (frames.empty() || frames.back().function != outermost.function) return {std::move(outermost)};
        return frames;
    }

  private:
    struct DebugInfo {
        std::uint64_t code = 0;
        AddressRange places;  // PcDesc records: an offset in the code, and that of its scope
        std::uint64_t scopes = 0;
        std::uint64_t methods = 0;
    };

    template <typename Value>
    Value read(std::uint64_t address) {
        return memory_.value_at<Value>(address).value_or(0);
    }
    template <typename Value>
    Value member(std::uint64_t object, Field field) {
        return fields_[field] < 0 ? 0 : read<Value>(object + fields_[field]);
    }
    ByteBuffer bytes_at(std::uint64_t address, std::uint64_t size) {
        constexpr std::uint64_t kMaxBytes = 1 << 20;
        ByteBuffer bytes(std::min(size, kMaxBytes));
        memory_.read_resident(address, std::as_writable_bytes(std::span(bytes)));
        return bytes;
    }
    std::string symbol(std::uint64_t address) {
        constexpr std::uint16_t kMaxLength = 1024;
        const ByteBuffer bytes = bytes_at(address + fields_[kSymbolBody],
                                          std::min(member<std::uint16_t>(address, kSymbolLength), kMaxLength));
        return {bytes.begin(), bytes.end()};
    }

    /// Pack200's UNSIGNED5. From JDK 20 no byte of it is zero.
    std::uint32_t read_number(ByteReader& reader) const {
        constexpr std::uint32_t kFirstContinued = 192;
        const std::uint32_t excluded = fields_[kMajorVersion] >= 20 ? 1 : 0;
        std::uint32_t sum = 0;
        for (unsigned shift = 0; shift <= 24; shift += 6) {
            const std::uint32_t byte = reader.read<std::uint8_t>();
            sum += (byte - excluded) << shift;
            if (byte < kFirstContinued) break;
        }
        return sum;
    }
    std::uint32_t read_signed_number(ByteReader& reader) const {
        const std::uint32_t number = read_number(reader);
        return number >> 1U ^ -(number & 1U);
    }

    /// The line table follows the bytecodes. An entry has deltas for bytecode index and line, in one byte if small.
    std::optional<std::uint32_t> line_of(std::uint64_t const_method, std::uint32_t index) {
        constexpr unsigned kHasLineTable = 1;
        constexpr unsigned kLongEntry = 0xff;
        const std::uint32_t code_bytes = member<std::uint16_t>(const_method, kCodeSize);
        if ((member<std::uint16_t>(const_method, kConstMethodFlags) & kHasLineTable) == 0 || index >= code_bytes)
            return std::nullopt;
        const std::uint64_t start = layout_.const_method_bytes + code_bytes;
        const ByteBuffer table =
            bytes_at(const_method + start, 8ULL * member<std::uint32_t>(const_method, kConstMethodSize) - start);
        ByteReader reader(table);
        std::optional<std::uint32_t> found;
        std::uint32_t at = 0;
        std::uint32_t line = 0;
        std::uint32_t best = 0;
        for (unsigned entry = reader.read<std::uint8_t>(); entry != 0; entry = reader.read<std::uint8_t>()) {
            at += entry == kLongEntry ? read_signed_number(reader) : entry >> 3U;
            line += entry == kLongEntry ? read_signed_number(reader) : entry & 7U;
            if (at <= index && at >= best) std::tie(best, found) = std::pair(at, line);
        }
        return found;
    }

    std::uint64_t blob_at(std::uint64_t address) {
        for (const hotspot_code_heap& heap : layout_.heaps) {
            if (address < heap.start || address >= heap.end) continue;
            std::uint64_t segment = (address - heap.start) >> layout_.segment_shift;
            for (int hop = 0; hop < HOTSPOT_MAX_SEGMENT_HOPS; hop++) {
                const auto back = memory_.value_at<std::uint8_t>(heap.segment_map + segment);
                if (!back || *back == HOTSPOT_FREE_SEGMENT) break;
                if (*back == 0) return heap.start + (segment << layout_.segment_shift) + layout_.block_header_bytes;
                segment -= *back;
            }
        }
        return 0;
    }

    // JDK 23 moved the scopes out of the code cache, and 25 the list of methods too.
    DebugInfo debug_info_of(std::uint64_t blob) {
        const auto offset = [&](Field field) { return member<std::uint32_t>(blob, field); };
        const auto pointer = [&](Field field) { return member<std::uint64_t>(blob, field); };
        if (fields_[kImmutableData] < 0) {
            return {pointer(kCodeBegin),
                    {blob + offset(kScopesPcsOffset), blob + offset(kDependenciesOffset)},
                    pointer(kScopesDataBegin),
                    blob + offset(kMetadataOffset)};
        }
        const std::uint64_t scopes = pointer(kImmutableData) + offset(kScopesDataOffset);
        return {blob + offset(kCodeOffset),
                {pointer(kImmutableData) + offset(kScopesPcsOffset), scopes},
                scopes,
                fields_[kMutableData] >= 0 ? pointer(kMutableData) + offset(kRelocationSize)
                                           : blob + offset(kDataOffset) + member<std::uint16_t>(blob, kMetadataOffset)};
    }

    /// A return address has its own PcDesc record. Any other address uses the next record.
    std::uint32_t scope_at(const DebugInfo& info, std::uint64_t address) {
        const ByteBuffer places = bytes_at(info.places.start, info.places.end - info.places.start);
        for (ByteReader all(places); !all.at_end();) {
            ByteReader record(all.take(std::max(fields_[kPcDescBytes], 8)));
            const std::uint64_t place = info.code + record.read<std::int32_t>();
            if (place >= address) return record.read<std::uint32_t>();
        }
        return 0;
    }

    const hotspot_layout& layout_;
    std::span<const std::int32_t> fields_;
    MemoryReader& memory_;
};

}  // namespace

std::vector<SourceFrame> name(const RuntimeDescription& description, MemoryReader& memory, std::uint64_t frame) {
    MethodNamer namer(description, memory);
    const std::uint64_t value = frame & GENERATED_VALUE_MASK;
    if (generated_kind_of(frame) == CODE_JAVA_COMPILED) return namer.compiled_methods_at(value);
    const std::uint32_t index = value & JAVA_UNKNOWN_INDEX;
    return {namer.method_at((value >> JAVA_INDEX_BITS) * 8,
                            index != JAVA_UNKNOWN_INDEX ? std::optional(index) : std::nullopt)};
}

}  // namespace heaptap::hotspot
