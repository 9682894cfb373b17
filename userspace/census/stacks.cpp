#include "census/stacks.h"

namespace heaptap::census {

StackFinder::StackFinder(MemoryReader& memory, const std::vector<ThreadState>& threads)
    : memory_(memory), threads_(threads) {
    for (const ThreadState& thread : threads) {
        if (thread.stack_pointer) stack_pointers_.emplace(*thread.stack_pointer, thread.id);
    }
}

// A thread's descriptor lies at the top of its stack, and the x86-64 TLS ABI has it begin with its own address.
std::optional<std::uint64_t> StackFinder::descriptor_below(std::uint64_t end) {
    std::array<std::uint64_t, 512> words{};
    const std::uint64_t start = end - sizeof words;
    memory_.read_resident(start, std::as_writable_bytes(std::span(words)));
    for (std::size_t at = 0; at + 1 < words.size(); at++) {
        // The head of an empty list points at itself too, but twice.
        if (words[at] == start + 8 * at && words[at + 1] != words[at] && words[at + 1] != 0) return words[at];
    }
    return std::nullopt;
}

std::optional<Stack> StackFinder::of_pthread(AddressRange range) {
    constexpr std::uint64_t kSmallestGlibcDescriptor = 0x700;
    constexpr std::uint64_t kGlibcThreadId = 0x2d0;  // the kernel clears it when the thread ends
    const Mapping* guard = memory_.mapping_at(range.start - 1);
    const bool is_guarded = guard != nullptr && !guard->readable;
    const auto pointer = stack_pointers_.lower_bound(range.start);
    const bool has_thread = pointer != stack_pointers_.end() && pointer->first < range.end;
    for (const std::uint64_t size : {size_of(range), std::uint64_t{8} << 20U, std::uint64_t{2} << 20U}) {
        const std::uint64_t end = range.start + size;
        const auto descriptor = end <= range.end && size >= 8192 ? descriptor_below(end) : std::nullopt;
        if (!descriptor) continue;
        const bool is_glibc = end - *descriptor >= kSmallestGlibcDescriptor &&
                              memory_.value_at<std::uint64_t>(*descriptor + 16) == descriptor;
        if (!is_guarded && !has_thread && !is_glibc) continue;
        const std::int32_t id = is_glibc ? memory_.value_at<std::int32_t>(*descriptor + kGlibcThreadId).value_or(1) : 1;
        if (id <= 0 && !has_thread) return Stack{.live_start = *descriptor, .end = end, .has_ended = true};
        const bool is_known = is_glibc && std::ranges::count(threads_, Pid{id}, &ThreadState::id) != 0;
        return Stack{.live_start = range.start, .end = end, .thread = is_known ? std::optional(Pid{id}) : std::nullopt};
    }
    return std::nullopt;
}

std::optional<Stack> StackFinder::at_start_of(const Mapping& mapping, AddressRange range) {
    constexpr std::uint64_t kRedZone = 128;
    if (!mapping.writable) return std::nullopt;
    std::optional<Stack> stack;
    if (mapping.path == "[stack]") {
        stack = {.live_start = range.start, .end = range.end};
        if (!threads_.empty()) stack->thread = threads_.front().id;
    } else {
        stack = of_pthread(range);
    }
    const auto pointer = stack_pointers_.lower_bound(range.start);
    if (!stack || pointer == stack_pointers_.end() || pointer->first >= stack->end) return stack;
    stack->thread = pointer->second;
    // Without a guard page below it, the start of the range may be other memory, or another stack.
    const Mapping* below = memory_.mapping_at(range.start - 1);
    if (mapping.path == "[stack]" || (below != nullptr && !below->readable)) {
        stack->live_start = std::max(range.start, (pointer->first - kRedZone) / 8 * 8);
    }
    return stack;
}

}  // namespace heaptap::census
