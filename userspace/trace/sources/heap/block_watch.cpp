#include "trace/sources/heap/block_watch.h"

#include <atomic>

namespace heaptap {
namespace {

constexpr Duration kTimeToFillIn = std::chrono::milliseconds(2);
constexpr Duration kReadingInterval = std::chrono::milliseconds(250);
constexpr std::size_t kMaxBlocksInReading = 4096;

}  // namespace

void BlockWatch::close_window(Instant time) {
    for (const TrackedBlock& block : book_.close_window(time)) {
        if (context_.kernel.forget_block({.trace = raw(subject_.trace), .address = block.address}, block.entry.born))
            std::atomic_ref(context_.kernel.slots()[subject_.slot].blocks)--;
        subject_.stacks.release(StackId{block.entry.stack});
    }
    // Take fingerprints at once: from now on, a block can be freed and reused unseen.
    next_reading_ = time;
    closed_ = time;
}

void BlockWatch::read_contents(std::vector<Witness> blocks) {
    if (blocks.empty()) return;
    blocks.resize(std::min(blocks.size(), kMaxBlocksInReading));
    std::ranges::sort(blocks, {}, &Witness::address);
    const auto read = [open = context_.proc.memory(subject_.live_thread), blocks] {
        const std::unique_ptr<MemoryReader> memory = open();
        std::vector<Fingerprint> fingerprints;
        for (const Witness& block : blocks) {
            std::array<std::uint64_t, std::tuple_size_v<Fingerprint>> words{};
            const std::size_t length = std::clamp<std::size_t>(block.size, sizeof words[0], sizeof words);
            memory->read(block.address, std::as_writable_bytes(std::span(words)).first(length));
            fingerprints.push_back(fingerprint_of(words));
        }
        return std::pair(fingerprints, memory->cost());
    };
    const auto fingerprints = context_.proc.ask(subject_.live_thread, read);
    const Instant time = context_.clock.now();
    if (!fingerprints) return;
    charge_reading(context_, subject_, fingerprints->second);
    for (std::size_t index = 0; index < blocks.size(); index++)
        book_.note_contents(blocks[index], fingerprints->first[index], time);
}

void BlockWatch::tend(Instant time) {
    read_contents(book_.to_read_in_window(time - kTimeToFillIn));
    if (time >= next_reading_) {
        const bool has_left_some = time - kTimeToFillIn < closed_;
        next_reading_ = time + (has_left_some ? kTimeToFillIn : kReadingInterval);
        read_contents(book_.to_read(time - kTimeToFillIn, false));
    }
    if (std::exchange(rereading_due_, false)) read_contents(book_.to_read(time, true));
}

void BlockWatch::handle_look(const SampledLook& sampled) {
    for (std::size_t index = 0; index < sampled.witnesses.size(); index++) {
        const Witness& witness = sampled.witnesses[index];
        if (witness.origin == SampleOrigin::Allocation && sampled.refutes(index)) book_.forget(witness);
    }
    rereading_due_ = sampled.look.result.depth == census::Depth::Sizes;
}

}  // namespace heaptap
