#include "heap/census/stacks.h"

#include "system/arch/cpu.h"

namespace heaptap::census {

StackFinder::StackFinder(MemoryReader& memory, const std::vector<ThreadState>& threads)
    : memory_(memory), threads_(threads) {
    for (const ThreadState& thread : threads) {
        if (thread.stack_pointer) stack_pointers_.emplace(*thread.stack_pointer, thread.id);
    }
}

// A thread's descriptor lies near the top of its stack. In both glibc and musl it has the start and the length of the
// stack's mapping in adjacent words, and before them a word that points at itself. glibc does not round the length to
// pages, so the descriptor may lie up to a page lower.
std::optional<ThreadStack> StackFinder::ending_at(std::uint64_t end, AddressRange range) {
    constexpr std::uint64_t kMinStackBytes = 4096;
    if (end > range.end || end <= range.start + kMinStackBytes) return std::nullopt;
    const std::uint64_t page = system_page_bytes();
    const std::uint64_t base = end - std::min(kThreadDescriptorReach + page, end - range.start);
    if (memory_.resident_bytes({base, end}) == 0) return std::nullopt;
    std::vector<std::uint64_t> words((end - base) / 8);
    memory_.read_resident(base, std::as_writable_bytes(std::span(words)));
    const auto start =
        std::adjacent_find(words.rbegin(), words.rend(), [&](std::uint64_t length, std::uint64_t address) {
            return end - (address + length) < page && length > kMinStackBytes && length < address && address % 8 == 0;
        });
    const auto self = std::find_if(start, words.rend(), [&](const std::uint64_t& word) {
        return word == base + 8 * static_cast<std::uint64_t>(&word - words.data());
    });
    if (self == words.rend()) return std::nullopt;

    ThreadStack stack{{std::max(start[1], range.start), end}};
    stack.live_start = stack.start;
    // In glibc that word is the head of the empty robust mutex list. Before it come `robust_prev` and the thread id.
    if (words.rend() - self > 2 && self[1] == self[0]) {
        const Pid id{static_cast<std::int32_t>(self[2])};
        stack.has_ended = raw(id) <= 0;  // the kernel clears the id when the thread exits
        if (stack.has_ended) stack.live_start = *self - kGlibcRobustListOffset;
        if (std::ranges::count(threads_, id, &ThreadState::id) != 0) stack.thread = id;
    }
    find_live_part(stack);
    return stack;
}

void StackFinder::find_live_part(ThreadStack& stack) const {
    const auto pointer = stack_pointers_.lower_bound(stack.start);
    if (pointer == stack_pointers_.end() || pointer->first >= stack.end) return;
    stack.thread = pointer->second;
    stack.has_ended = false;
    stack.live_start = std::max(stack.start + kRedZoneBytes, pointer->first / 8 * 8) - kRedZoneBytes;
}

std::vector<ThreadStack> StackFinder::find(const Mapping& mapping, AddressRange range) {
    if (!mapping.writable) return {};
    if (mapping.path == "[stack]") {
        ThreadStack stack{range, range.start, threads_.empty() ? std::nullopt : std::optional(threads_.front().id)};
        find_live_part(stack);
        return {stack};
    }
    // The usual sizes, with and without a guard page in the range.
    const std::uint64_t page = system_page_bytes();
    std::vector<std::uint64_t> ends = {range.end};
    for (const std::uint64_t size : {2U << 20U, 8U << 20U})
        ends.insert(ends.end(), {range.start + size, range.start + size + page});
    for (auto each = stack_pointers_.lower_bound(range.start); each != stack_pointers_.lower_bound(range.end); ++each) {
        const auto resident = memory_.resident_ranges({each->first, std::min(range.end, each->first + (1U << 20U))});
        if (!resident.empty()) ends.push_back(resident.front().end);
    }
    std::map<std::uint64_t, ThreadStack> by_end;
    while (!ends.empty()) {
        const std::uint64_t end = ends.back();
        ends.pop_back();
        const auto stack = by_end.contains(end) ? std::nullopt : ending_at(end, range);
        if (!stack) continue;
        by_end.emplace(end, *stack);
        ends.insert(ends.end(), {stack->start, end + size_of(*stack)});  // its neighbours may be stacks too
    }
    std::vector<ThreadStack> stacks;
    for (const auto& [end, stack] : by_end) {
        if (stacks.empty() || stacks.back().end <= stack.start) stacks.push_back(stack);
    }
    return stacks;
}

}  // namespace heaptap::census
