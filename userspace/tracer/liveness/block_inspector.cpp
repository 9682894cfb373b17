#include "tracer/liveness/block_inspector.h"

#include <cerrno>

#include "probes/probe_plan.h"
#include "process/memory.h"
#include "tracer/liveness/glibc_chunks.h"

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

Verdict judge_musl_slot(Pid thread, std::uint64_t address) {
    constexpr std::uint8_t kFreedMark = 255;
    return read_value<std::uint8_t>(thread, address - 3).value_or(kFreedMark) == kFreedMark ? Verdict::Freed
                                                                                            : Verdict::Allocated;
}

}  // namespace

void BlockInspector::found_jemalloc_in(const std::string& path) {
    if (!jemalloc_) jemalloc_.emplace(path);
}

Verdict BlockInspector::judge(Pid thread, const TrackedBlock& block) {
    // Larger blocks are whole spans, which go back without being written to.
    constexpr std::uint64_t kLargestListedBlock = 256 << 10;
    switch (static_cast<AllocatorKind>(block.entry.allocator)) {
        case AllocatorKind::Glibc:
            return judge_glibc_chunk(thread, block.address, block.entry.size);
        case AllocatorKind::Musl:
            return judge_musl_slot(thread, block.address);
        case AllocatorKind::Jemalloc:
            return jemalloc_ ? jemalloc_->judge(thread, block.address, block.entry.size) : Verdict::Unknown;
        case AllocatorKind::Tcmalloc:
        case AllocatorKind::Mimalloc:
            return block.entry.size <= kLargestListedBlock ? Verdict::MarksItsFrees : Verdict::Unknown;
        default:
            return Verdict::Unknown;
    }
}

Inspection BlockInspector::inspect(Pid thread, const TrackedBlock& block) {
    const Verdict verdict = judge(thread, block);
    // Read last, since a failure here tells a block that was unmapped from a process that has ended.
    Words words{};
    const std::size_t length = std::clamp<std::size_t>(block.entry.size, sizeof words[0], sizeof words);
    errno = 0;
    if (!read_memory(thread, block.address, std::as_writable_bytes(std::span(words)).first(length))) {
        if (errno == ESRCH) return {.verdict = Verdict::ProcessGone};
        return {.verdict = errno == EFAULT || errno == 0 ? Verdict::Freed : Verdict::Unknown};
    }
    return {.verdict = verdict, .fingerprint = fingerprint_of(words)};
}

}  // namespace heaptap
