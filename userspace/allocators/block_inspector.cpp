#include "allocators/block_inspector.h"

namespace heaptap {
namespace {

using Verdict = Inspection::Verdict;
using Words = std::array<std::uint64_t, std::tuple_size_v<Fingerprint>>;

Fingerprint fingerprint_of(const Words& words) {
    Fingerprint fingerprint{};
    for (std::size_t index = 0; index < words.size(); index++) {
        constexpr std::uint64_t kSpread = 0x9e3779b97f4a7c15;
        if (words.at(index) != 0) fingerprint.at(index) = std::max<std::uint16_t>(1, (words.at(index) * kSpread) >> 48);
    }
    return fingerprint;
}

/// Notes whether any read was refused because its page is not resident.
class WatchedMemory final : public MemoryReader {
  public:
    explicit WatchedMemory(MemoryReader& memory) : memory_(&memory) {}

    Result read(std::uint64_t address, std::span<std::byte> into) override {
        const Result result = memory_->read(address, into);
        missed_a_page_ = missed_a_page_ || result == Result::NotResident;
        return result;
    }
    const std::vector<Mapping>& mappings() override { return memory_->mappings(); }
    [[nodiscard]] bool missed_a_page() const { return missed_a_page_; }

  private:
    MemoryReader* memory_;
    bool missed_a_page_ = false;
};

}  // namespace

void BlockInspector::add(AllocatorKind kind, const AllocatorBuild& build, const std::string& path) {
    const auto make_judge = allocator_of(kind).make_judge;
    if (make_judge != nullptr && !judges_[kind]) judges_[kind] = make_judge(build, path);
}

Verdict BlockInspector::judge(MemoryReader& memory, AllocatorKind kind, std::uint64_t address, std::uint64_t size) {
    const std::unique_ptr<BlockJudge>& block_judge = judges_[kind];
    if (!block_judge) return Verdict::Unknown;
    WatchedMemory watched(memory);
    const Verdict verdict = block_judge->judge(watched, address, size);
    return verdict == Verdict::Freed && watched.missed_a_page() ? Verdict::Unknown : verdict;
}

Inspection BlockInspector::inspect(MemoryReader& memory, AllocatorKind kind, std::uint64_t address,
                                   std::uint64_t size) {
    const Verdict verdict = judge(memory, kind, address, size);
    // Read last, since a failure here tells a block that was unmapped from a process that has ended.
    Words words{};
    const std::size_t length = std::clamp<std::size_t>(size, sizeof words[0], sizeof words);
    switch (memory.read(address, std::as_writable_bytes(std::span(words)).first(length))) {
        case MemoryReader::Result::Read:
            return {.verdict = verdict, .fingerprint = fingerprint_of(words)};
        case MemoryReader::Result::Unmapped:
            return {.verdict = Verdict::Freed};
        case MemoryReader::Result::NotResident:
            return {.verdict = verdict == Verdict::Freed ? Verdict::Freed : Verdict::Unknown};
        case MemoryReader::Result::ProcessGone:
            break;
    }
    return {.verdict = Verdict::ProcessGone};
}

}  // namespace heaptap
