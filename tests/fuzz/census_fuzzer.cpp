// A whole census of a small glibc heap that is built here, and that the input then damages.
#include <cstring>

#include "heap/census/census.h"
#include "input.h"

namespace heaptap::fuzz {
namespace {

constexpr std::uint64_t kData = 0x7f00'0000'0000;
constexpr std::uint64_t kBrk = 0x5500'0000'0000;
constexpr std::uint64_t kHeap = 0x7e00'0000'0000;
constexpr std::uint64_t kMapped = 0x7d00'0000'0000;
constexpr std::array<std::uint64_t, 4> kStarts = {kBrk, kMapped, kHeap, kData};
constexpr std::uint64_t kBytes = 1 << 13;  // of each

/// As glibc 2.36 lays them out: two arenas with chunks in use, free and cached, and a mapped chunk.
class SmallProcess final : public MemoryReader {
  public:
    SmallProcess() {
        for (const std::uint64_t start : kStarts) {
            mappings_.push_back({.start = start, .end = start + kBytes, .inode = start == kData, .writable = true});
        }
        mappings_[0].path = "[heap]";
        add_arena(kData, kHeap + 48, add_chunks(kBrk, kBrk + kBytes));
        add_arena(kHeap + 48, kData, add_chunks(kHeap + 2256, kHeap + kBytes));
        word(kHeap) = kHeap + 48;
        word(kHeap + 16) = kBytes;
        word(kMapped + 8) = kBytes | 2U;
        word(kData + 4096) = kMapped + 16;
    }

    Result read(std::uint64_t address, std::span<std::byte> into) override {
        const Mapping* mapping = mapping_at(address);
        if (mapping == nullptr || into.size() > mapping->end - address) return Result::Unmapped;
        const auto bytes = std::as_bytes(std::span(words_[mapping - mappings_.data()]));
        std::ranges::copy(bytes.subspan(address - mapping->start, into.size()), into.begin());
        return Result::Read;
    }
    const std::vector<Mapping>& mappings() override { return mappings_; }

    std::uint64_t& word(std::uint64_t address) {
        return words_.at(mapping_at(address) - mappings_.data())[address % kBytes / 8];
    }

  private:
    /// Returns the top chunk.
    std::uint64_t add_chunks(std::uint64_t start, std::uint64_t end) {
        constexpr std::uint64_t kCache = 0x290;
        word(start + 8) = kCache | 1U;
        word(start + 16) = 1;
        word(start + 16 + 128) = start + kCache + 16;
        std::uint64_t at = start + kCache;
        for (std::uint64_t count = 0; count < 24; count++) {
            const std::uint64_t size = 32 + count % 4 * 16;
            word(at + 8) = size | (count % 7 == 6 ? 0 : 1);
            word(at + 16) = count == 0 ? (at + 16) >> 12U : at + size + 16;
            at += size;
            word(at) = size;
        }
        word(at + 8) = (end - at) | 1U;
        return at;
    }

    void add_arena(std::uint64_t address, std::uint64_t next, std::uint64_t top) {
        word(address + 96) = top;
        word(address + 2128) = word(address + 2136) = address + 2112;
        word(address + 2160) = next;
        word(address + 2184) = kBytes;
    }

    std::vector<Mapping> mappings_;
    std::array<std::array<std::uint64_t, kBytes / 8>, kStarts.size()> words_{};
};

/// Each takes the place of a word, and puts there any value, a small one, or a pointer, which may be masked.
struct [[gnu::packed]] Damage {
    std::uint16_t place;
    std::uint8_t kind;
    std::uint64_t value;
};

std::uint64_t address_of(std::uint64_t place) { return kStarts[place % 4] + place / 4 * 8 % kBytes; }

}  // namespace
}  // namespace heaptap::fuzz

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap::fuzz;
    using namespace heaptap::census;
    auto process = std::make_shared<SmallProcess>();
    for (std::size_t at = 0; at + sizeof(Damage) <= size; at += sizeof(Damage)) {
        Damage damage{};
        std::memcpy(&damage, data + at, sizeof damage);
        const std::uint64_t address = address_of(damage.place);
        const std::array<std::uint64_t, 4> values = {damage.value, damage.value % (2 * kBytes),
                                                     address_of(damage.value),
                                                     address_of(damage.value) ^ address >> 12U};
        process->word(address) = values[damage.kind % 4];
    }
    const Result result = CensusTaker([&] { return process; }).look({.peek = true, .witnesses = {kBrk + 0x2c0, kData}});
    require(result.resident.total() == kStarts.size() * kBytes, "the parts add up");
    require(size >= sizeof(Damage) || result.heaps.at(0).used.blocks == 43, "the undamaged heap is read whole");
    std::uint64_t lost = 0;
    for (const Finding& finding : result.findings)
        lost += finding.kind == heaptap::MemoryKind::Unreachable ? finding.bytes : 0;
    require(lost == result.unreachable.value_or(Amount{}).bytes, "each lost byte is in one finding");
    return 0;
}
