#include "sources/heap/block_watch.h"

#include <atomic>

namespace heaptap {
namespace {

constexpr std::size_t kBlocksPerErrand = 2048;
constexpr std::uint64_t kMinLooksToJudge = 8;

}  // namespace

// By address. A block that is missing was not reached.
std::unordered_map<std::uint64_t, Inspection> BlockWatch::look_at(const std::vector<TrackedBlock>& blocks) {
    if (!inspector_) inspector_ = std::make_shared<BlockInspector>();
    for (const auto& [kind, allocator] : probes_.allocators()) inspector_->add(kind, allocator.build, allocator.path);

    std::unordered_map<std::uint64_t, Inspection> found;
    for (std::span rest(blocks); !rest.empty();) {
        const auto some = rest.first(std::min(rest.size(), kBlocksPerErrand));
        rest = rest.subspan(some.size());
        const auto look = [inspector = inspector_, open = context_.proc.memory(subject_.live_thread),
                           batch = std::vector(some.begin(), some.end())] {
            std::vector<BlockInspector::Block> asked;
            for (const TrackedBlock& block : batch)
                asked.push_back({static_cast<AllocatorKind>(block.entry.allocator), block.address, block.entry.size});
            return inspector->inspect(*open(), asked);
        };
        const auto results = context_.proc.ask(subject_.live_thread, look);
        if (!results) {
            inspector_.reset();  // the errand may still be using it
            break;
        }
        for (std::size_t index = 0; index < some.size(); index++) found.emplace(some[index].address, (*results)[index]);
    }
    return found;
}

std::vector<TrackedBlock> BlockWatch::inspect(HeapLedger& ledger, Survivors::Scope scope) {
    if (!ledger.windowed()) return {};
    auto found = look_at(ledger.due_blocks(scope));
    // After an exec that has not been heard of yet, every block looks freed.
    if (context_.kernel.image_of(subject_.pid) != subject_.image) return {};
    for (const auto& [address, inspection] : found) {
        looks_ += inspection.verdict != Inspection::Verdict::ProcessGone ? 1 : 0;
        looks_in_vain_ += inspection.verdict == Inspection::Verdict::Unknown ? 1 : 0;
    }
    const auto result_of = [&](const TrackedBlock& block) {
        const auto result = found.find(block.address);
        return result != found.end() ? result->second : Inspection{.verdict = Inspection::Verdict::ProcessGone};
    };
    std::vector<TrackedBlock> dead = ledger.inspect(result_of, scope);
    for (const TrackedBlock& block : dead) {
        if (context_.kernel.forget_block({.trace = raw(subject_.trace), .address = block.address}, block.entry.born))
            std::atomic_ref(context_.kernel.slots()[subject_.slot].blocks)--;
    }
    return dead;
}

std::optional<BlindSpot> BlockWatch::blind_spot() const {
    if (looks_ < kMinLooksToJudge || looks_in_vain_ * 2 < looks_) return std::nullopt;
    return BlindSpot{
        .cause = "unreadable_blocks",
        .explanation =
            "The probes cannot see the frees between their windows, and most blocks could not be checked in the "
            "allocator's tables either: those are of an unknown kind, or swapped out. Live bytes and growth are too "
            "low.",
        .next_step = "Trace again with --budget off, which sees every call at a cost, or with --pages."};
}

}  // namespace heaptap
