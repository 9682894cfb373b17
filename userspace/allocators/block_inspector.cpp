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

/// The contents are read last, since a failure there tells a block that was unmapped from a process that has ended.
Inspection with_contents(MemoryReader& memory, const BlockInspector::Block& block, Verdict verdict) {
    Words words{};
    const std::size_t length = std::clamp<std::size_t>(block.size, sizeof words[0], sizeof words);
    switch (memory.read(block.address, std::as_writable_bytes(std::span(words)).first(length))) {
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

/// A block is freed only if every heap says so.
std::vector<Verdict> ask_heaps(MemoryReader& memory, const std::vector<std::unique_ptr<HeapLayout>>& heaps,
                               std::span<const BlockInspector::Block> blocks) {
    std::vector<std::uint64_t> addresses;
    for (const BlockInspector::Block& block : blocks) addresses.push_back(block.address);
    std::vector verdicts(blocks.size(), heaps.empty() ? Verdict::Unknown : Verdict::Freed);
    for (const auto& heap : heaps) {
        const std::vector<BlockStatus> statuses = heap->look_up(memory, addresses);
        for (std::size_t index = 0; index < blocks.size(); index++) {
            const BlockStatus& status = statuses[index];
            if (status.state == BlockStatus::State::InUse && status.usable_bytes >= blocks[index].size) {
                verdicts[index] = Verdict::Allocated;
            } else if (status.state == BlockStatus::State::Unknown && verdicts[index] == Verdict::Freed) {
                verdicts[index] = Verdict::Unknown;
            }
        }
    }
    return verdicts;
}

}  // namespace

void BlockInspector::add(AllocatorKind kind, const AllocatorBuild& build, const std::string& path) {
    const Allocator& allocator = allocator_of(kind);
    Copies& copies = allocators_[kind];
    if (!copies.paths.insert(path).second) return;
    copies.calls_until_search = 0;
    if (allocator.links_freed_blocks) copies.max_listed_bytes = build.max_class_bytes;
    if (allocator.make_judge != nullptr && !copies.judge) copies.judge = allocator.make_judge(build, path);
}

std::vector<Verdict> BlockInspector::judge(MemoryReader& memory, const Allocator& allocator, Copies& copies,
                                           std::span<const Block> blocks) {
    std::vector<Verdict> verdicts;
    if (copies.judge) {
        for (const Block& block : blocks) {
            WatchedMemory watched(memory);
            const Verdict verdict = copies.judge->judge(watched, block.address, block.size);
            verdicts.push_back(verdict == Verdict::Freed && watched.missed_a_page() ? Verdict::Unknown : verdict);
        }
        return verdicts;
    }
    if (allocator.find_heaps == nullptr) {
        for (const Block& block : blocks)
            verdicts.push_back(block.size <= copies.max_listed_bytes ? Verdict::MarksItsFrees : Verdict::Unknown);
        return verdicts;
    }
    // A copy of the allocator may come into use at any time, so the search is never given up.
    constexpr unsigned kCallsBetweenSearches = 32;
    if (copies.calls_until_search-- == 0) {
        auto heaps = allocator.find_heaps(memory);
        if (heaps.size() >= copies.heaps.size()) copies.heaps = std::move(heaps);
        copies.calls_until_search = copies.heaps.empty() ? 0 : kCallsBetweenSearches;
    }
    return ask_heaps(memory, copies.heaps, blocks);
}

std::vector<Inspection> BlockInspector::inspect(MemoryReader& memory, std::span<const Block> blocks) {
    std::vector verdicts(blocks.size(), Verdict::Unknown);
    for (auto& [kind, copies] : allocators_) {
        std::vector<Block> its_own;
        std::vector<std::size_t> indexes;
        for (std::size_t index = 0; index < blocks.size(); index++) {
            if (blocks[index].kind != kind) continue;
            its_own.push_back(blocks[index]);
            indexes.push_back(index);
        }
        if (its_own.empty()) continue;
        const std::vector<Verdict> found = judge(memory, allocator_of(kind), copies, its_own);
        for (std::size_t index = 0; index < found.size(); index++) verdicts[indexes[index]] = found[index];
    }
    std::vector<Inspection> inspections;
    for (std::size_t index = 0; index < blocks.size(); index++)
        inspections.push_back(with_contents(memory, blocks[index], verdicts[index]));
    return inspections;
}

Inspection BlockInspector::inspect(MemoryReader& memory, AllocatorKind kind, std::uint64_t address,
                                   std::uint64_t size) {
    const Block block{kind, address, size};
    return inspect(memory, {&block, 1}).front();
}

}  // namespace heaptap
