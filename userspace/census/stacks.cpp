#include "census/stacks.h"

namespace heaptap::census {

StackFinder::StackFinder(MemoryReader& memory, const std::vector<ThreadState>& threads)
    : memory_(memory), threads_(threads) {
    for (const ThreadState& thread : threads) {
        if (thread.stack_pointer) stack_pointers_.emplace(*thread.stack_pointer, thread.id);
    }
}

// A thread's descriptor lies at the top of its stack, and the x86-64 TLS ABI has it begin with its own address. Both
// glibc and musl also keep there the start and the length of the stack's mapping, one after the other.
std::optional<Stack> StackFinder::ending_at(std::uint64_t end, AddressRange range) {
    constexpr std::size_t kGlibcThreadId = 0x2d0 / 8;  // the kernel clears it when the thread ends
    std::array<std::uint64_t, 512> words{};
    const std::uint64_t page = end - sizeof words;
    if (end > range.end || end <= range.start + sizeof words || memory_.resident_bytes({page, end}) == 0)
        return std::nullopt;
    memory_.read_resident(page, std::as_writable_bytes(std::span(words)));
    std::size_t self = 0;
    while (self < words.size() && words[self] != page + 8 * self) self++;
    const auto descriptor = std::span(words).subspan(self);
    const auto start = std::ranges::adjacent_find(descriptor, [&](std::uint64_t address, std::uint64_t length) {
        return address + length == end && address < page && length < address && address % 8 == 0;
    });
    if (start == descriptor.end()) return std::nullopt;

    Stack stack{{std::max(*start, range.start), end}};
    stack.live_start = stack.start;
    if (descriptor.size() > kGlibcThreadId && descriptor[2] == descriptor[0]) {
        const Pid id{static_cast<std::int32_t>(descriptor[kGlibcThreadId])};
        stack.has_ended = raw(id) <= 0;
        if (stack.has_ended) stack.live_start = descriptor[0];
        if (std::ranges::count(threads_, id, &ThreadState::id) != 0) stack.thread = id;
    }
    find_live_part(stack);
    return stack;
}

void StackFinder::find_live_part(Stack& stack) const {
    constexpr std::uint64_t kRedZone = 128;
    const auto pointer = stack_pointers_.lower_bound(stack.start);
    if (pointer == stack_pointers_.end() || pointer->first >= stack.end) return;
    stack.thread = pointer->second;
    stack.has_ended = false;
    stack.live_start = std::max(stack.start + kRedZone, pointer->first / 8 * 8) - kRedZone;
}

std::vector<Stack> StackFinder::find(const Mapping& mapping, AddressRange range) {
    if (!mapping.writable) return {};
    if (mapping.path == "[stack]") {
        Stack stack{range, range.start, threads_.empty() ? std::nullopt : std::optional(threads_.front().id)};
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
    std::map<std::uint64_t, Stack> by_end;
    while (!ends.empty()) {
        const std::uint64_t end = ends.back();
        ends.pop_back();
        const auto stack = by_end.contains(end) ? std::nullopt : ending_at(end, range);
        if (!stack) continue;
        by_end.emplace(end, *stack);
        ends.insert(ends.end(), {stack->start, end + size_of(*stack)});  // its neighbours may be stacks too
    }
    std::vector<Stack> stacks;
    for (const auto& [end, stack] : by_end) {
        if (stacks.empty() || stacks.back().end <= stack.start) stacks.push_back(stack);
    }
    return stacks;
}

}  // namespace heaptap::census
