#include "trace/sources/pages/page_samples.h"

#include <algorithm>
#include <bit>

#include "bpf/sources/page_sampling.h"
#include "system/process/page_map.h"
#include "trace/kernel/event.h"

namespace heaptap {
namespace {

constexpr Duration kMaxFillingTime = std::chrono::seconds(30);
constexpr std::uint64_t kMaxSamplesPerRange = 4096;
constexpr std::uint64_t kMinThinnedRangePages = 512;
// clone(2) does not say how long a stack is.
constexpr std::uint64_t kUsualStackBytes = 8 << 20;
// A stack fault is near the stack pointer. One further off may be in the heap, if this is a coroutine's stack.
constexpr std::uint64_t kMaxFrameBytes = 1 << 20;

std::uint64_t page_of(std::uint64_t address) { return address / system_page_bytes(); }

/// The sampled one of the 2^`level` pages in a group.
std::uint64_t sampled_page(std::uint32_t seed, std::uint64_t group, std::uint32_t level) {
    while (level-- > 0) group = group << 1U | winning_half(seed, group, level);
    return group;
}

std::uint8_t rounds_won(std::uint32_t seed, std::uint64_t page) {
    std::uint8_t rounds = 0;
    while (rounds < MAX_PAGE_LEVEL && wins_round(seed, page, rounds) != 0) rounds++;
    return rounds;
}

}  // namespace

Bytes PageSamples::Sample::bytes() const { return system_page_bytes() << level; }

SiteId PageSamples::add(const pages_event& event, SiteId site) {
    Sample sample{.born = to_instant(event.header.time), .site = site};
    if (const ThreadStack* stack = own_stack(event)) {
        sample.site = stack->top.site;
        sample.origin = SampleOrigin::ThreadStart;
    }
    if (event.range.end <= event.range.start) return sample.site;
    if (event.kind == PAGES_MOVED) {
        move({event.range.start, event.range.end}, event.address);
    } else if (event.kind == PAGES_THREAD) {
        add_thread(event, sample);
    } else {
        add_range(event, sample);
    }
    while (pages_.size() > kMaxPages && level_ < MAX_PAGE_LEVEL) set_level(level_ + 1);
    return sample.site;
}

const PageSamples::ThreadStack* PageSamples::own_stack(const pages_event& event) const {
    const auto above = threads_.upper_bound(event.address);
    if (event.kind != PAGES_TOUCHED || above == threads_.end()) return nullptr;
    const ThreadStack& stack = above->second;
    const bool in_frame = event.address + system_page_bytes() - event.stack_pointer < kMaxFrameBytes;
    return stack.thread == event.thread && event.address >= stack.start && in_frame ? &stack : nullptr;
}

void PageSamples::add_thread(const pages_event& event, Sample sample) {
    const std::uint64_t end = event.range.end;
    sample.address = end - sizeof end;
    sample.origin = SampleOrigin::ThreadStart;
    if (const auto reused = threads_.find(end); reused != threads_.end()) {
        settle(reused->second.top, false, sample.born);
    } else if (threads_.size() == kMaxThreadStacks) {
        // Stacks are mapped downwards, so the highest is about the oldest.
        threads_.erase(std::prev(threads_.end()));
    }
    threads_[end] = {.top = sample,
                     .start = event.range.start != 0 ? event.range.start : end - std::min(end, kUsualStackBytes),
                     .thread = event.thread};
}

void PageSamples::add_range(const pages_event& event, Sample sample) {
    const std::uint64_t first = page_of(event.range.start);
    const std::uint64_t end = page_of(event.range.end);
    std::uint32_t level = std::max<std::uint32_t>(level_, event.level);
    if (end - first >= kMinThinnedRangePages) {
        level = std::max<std::uint32_t>(level, CHEAP_PAGE_LEVEL);
        level = std::max<std::uint32_t>(level, std::bit_width((end - first) / kMaxSamplesPerRange));
    }
    if (level > MAX_PAGE_LEVEL) return;  // no machine has that much, so the call fails
    sample.level = level;
    if (event.kind != PAGES_TOUCHED) sample.state = State::Promised;
    const bool replaces = event.kind != PAGES_COMPLETED;
    if (replaces) drop(first, end);
    for (std::uint64_t group = first >> level; group <= (end - 1) >> level; group++) {
        const std::uint64_t page = sampled_page(seed_, group, level);
        if (page < first || page >= end) continue;
        sample.address = page == page_of(event.address) ? event.address : page * system_page_bytes();
        put(page, sample, replaces);
    }
}

void PageSamples::put(std::uint64_t page, Sample sample, bool replaces) {
    const std::uint64_t first = page >> sample.level << sample.level;
    const std::uint64_t end = first + (std::uint64_t{1} << sample.level);
    if (replaces) {
        drop(first, end, true);
    } else if (std::any_of(pages_.lower_bound(first), pages_.lower_bound(end),
                           [](const auto& item) { return item.second.state != State::Missed; })) {
        return;
    }
    sample.rank = rounds_won(seed_, page);
    pages_[page] = sample;
}

void PageSamples::drop(std::uint64_t first_page, std::uint64_t end_page, bool only_moved) {
    for (auto each = pages_.lower_bound(first_page); each != pages_.end() && each->first < end_page;) {
        const bool goes = !only_moved || each->second.moved;
        if (goes && each->second.state != State::Missed) lost_[each->second.site] += each->second.bytes();
        each = goes ? pages_.erase(each) : std::next(each);
    }
}

void PageSamples::move(AddressRange from, std::uint64_t to) {
    const auto first = pages_.lower_bound(page_of(from.start));
    const auto end = pages_.lower_bound(page_of(from.end));
    std::vector<std::pair<std::uint64_t, Sample>> moving(first, end);
    pages_.erase(first, end);
    drop(page_of(to), page_of(to + (from.end - from.start)));
    for (auto& [page, sample] : moving) {
        sample.address += to - from.start;
        sample.moved = true;
        settle(sample, true, sample.born);
        pages_[page_of(sample.address)] = sample;
    }
}

void PageSamples::set_level(std::uint32_t level) {
    if (std::exchange(level_, level) >= level) return;
    std::erase_if(pages_, [&](const auto& item) { return item.second.rank < level; });
    for (auto& [page, sample] : pages_) sample.level = std::max<std::uint32_t>(sample.level, level);
}

std::vector<PageQuery> PageSamples::queries() const {
    std::vector<PageQuery> queries;
    for (const auto& [page, sample] : pages_) queries.push_back({sample.address, !sample.seen});
    for (const auto& [end, stack] : threads_) queries.push_back({stack.top.address});
    return queries;
}

bool PageSamples::settle(Sample& sample, bool resident, Instant time) {
    if (!resident && sample.state == State::Promised && time - sample.born < kMaxFillingTime) return true;
    const bool was_missed = std::exchange(sample.state, resident ? State::Held : State::Missed) == State::Missed;
    if (resident && was_missed) lost_[sample.site] -= std::min(lost_[sample.site], sample.bytes());
    if (!resident && !was_missed) lost_[sample.site] += sample.bytes();
    return resident || !was_missed;
}

std::map<SiteId, Bytes> PageSamples::settle(const std::vector<bool>& resident, Instant time) {
    std::map<SiteId, Bytes> bytes;
    auto answer = resident.begin();
    for (auto each = pages_.begin(); each != pages_.end(); ++answer) {
        each->second.seen |= *answer;
        if (*answer) bytes[each->second.site] += each->second.bytes();
        each = settle(each->second, *answer, time) ? std::next(each) : pages_.erase(each);
    }
    for (auto each = threads_.begin(); each != threads_.end(); ++answer)
        each = settle(each->second.top, *answer, time) ? std::next(each) : threads_.erase(each);
    return bytes;
}

// While faults go unseen, another stack can take over the address of a sample. That is likeliest for a site whose pages
// rarely stay resident, so its witnesses weigh less.
void PageSamples::list_witnesses(std::vector<Witness>& witnesses) const {
    std::vector<const Sample*> samples;
    for (const auto& [page, sample] : pages_) samples.push_back(&sample);
    for (const auto& [end, stack] : threads_) samples.push_back(&stack.top);
    std::erase_if(samples, [](const Sample* sample) { return sample->state == State::Missed; });
    std::map<SiteId, Bytes> held;
    for (const Sample* sample : samples) held[sample->site] += sample->bytes();
    for (const Sample* sample : samples) {
        const auto lost = lost_.find(sample->site);
        const Bytes stayed = held.at(sample->site);
        const Bytes all = stayed + (lost != lost_.end() ? lost->second : 0);
        witnesses.push_back(
            {.address = sample->address,
             .weight = static_cast<double>(sample->bytes()) * static_cast<double>(stayed) / static_cast<double>(all),
             .site = sample->site,
             .origin = sample->origin,
             .born = sample->born});
    }
}

}  // namespace heaptap
