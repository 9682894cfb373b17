#include "samples/snapshots.h"

#include <fmt/core.h>

#include <algorithm>
#include <random>

namespace heaptap::test {
namespace {

FrameId add_frame(Snapshot& snapshot, const std::string& function, std::uint32_t line) {
    snapshot.frames.push_back({.function = function,
                               .file = "/src/shop.cpp",
                               .line = line,
                               .module = "/usr/bin/shop",
                               .build_id = "9f2c41d0e8b7a6c5d4e3f2a1b0c9d8e7f6a5b4c3",
                               .offset = 0x1000 + 16 * snapshot.frames.size()});
    return static_cast<FrameId>(snapshot.frames.size() - 1);
}

Site site_of(Stack stack, Bytes live_bytes) {
    return {.stack = std::move(stack),
            .stack_end = "root",
            .allocations = 2,
            .allocated_bytes = 2 * live_bytes,
            .live_blocks = 1,
            .live_bytes = live_bytes,
            .bytes_at_peak = 2 * live_bytes,
            .growth_bytes_per_second = 0,
            .died_young = 1,
            .survived = 1};
}

}  // namespace

Process& add_process(Snapshot& snapshot, int pid, const std::string& comm) {
    snapshot.time = kNoon + std::chrono::seconds(3);
    return snapshot.processes.emplace_back(Process{
        .pid = Pid{pid},
        .comm = comm,
        .started = kNoon,
        .rss_bytes = 18 * kMiB,
        .max_rss_bytes = 20 * kMiB,
        .heap = Heap{.allocator = "glibc", .traced_since = kNoon, .from_start = true, .peak_bytes = 0},
    });
}

Stack add_stack(Snapshot& snapshot, const std::vector<std::string>& functions) {
    Stack stack;
    for (const std::string& function : functions)
        stack.push_back(add_frame(snapshot, function, 10 * (stack.size() + 1)));
    return stack;
}

Site& add_site(Snapshot& snapshot, const std::vector<std::string>& functions, Bytes live_bytes) {
    Heap& heap = snapshot.processes.back().heap.value();
    heap.sites.push_back(site_of(add_stack(snapshot, functions), live_bytes));
    sum_sites(heap);
    return heap.sites.back();
}

Snapshot shop_snapshot() {
    Snapshot snapshot;
    Process& shop = add_process(snapshot, 412, "shop");
    shop.cmdline = {"/usr/bin/shop", "--port", "80"};
    add_site(snapshot, {"strdup", "remember", "serve", "main"}, 3 * kMiB);
    add_site(snapshot, {"remember", "load", "main"}, kMiB);
    add_site(snapshot, {"parse", "serve", "main"}, 2 * kMiB).growth_bytes_per_second = 2048;
    add_site(snapshot, {}, kMiB);
    shop.timeline = {kNoon, 1, {{kMiB, 9 * kMiB, 100.0}, {14 * kMiB, 20 * kMiB, 50.5}, {std::nullopt, 18 * kMiB}}};
    shop.pages = {.sites = {{add_stack(snapshot, {"__memset_avx2_erms", "fill", "main"}), "root", 5 * kMiB}}};
    return snapshot;
}

Snapshot estimated_shop_snapshot() {
    Snapshot snapshot = shop_snapshot();
    Process& shop = snapshot.processes[0];
    Heap& heap = *shop.heap;
    heap.caveats = {.sampled = true, .windowed = true};
    heap.from_start = false;
    heap.sample_bytes = kMiB / 2;
    heap.coverage_ratio = 0.25;
    heap.overhead_ratio = 0.018;
    heap.budget_ratio = 0.02;
    for (Site& site : heap.sites) {
        site.bytes_at_peak.reset();
        site.live_bytes_error = site.live_bytes / 8;
        site.allocated_bytes_error = site.allocated_bytes / 8;
        site.unknown_fate_bytes = kMiB;
    }
    sum_sites(heap);
    shop.rss_change = {
        .total_bytes = 10 * kMiB, .live_heap_bytes = 7 * kMiB, .other_anonymous_bytes = 2 * kMiB, .file_bytes = kMiB};
    return snapshot;
}

Snapshot server_snapshot(int ended) {
    Snapshot snapshot;
    for (int pid = 100; pid < 104 + ended; pid++) {
        Process& process = add_process(snapshot, pid, "web");
        process.forked = pid > 100;
        process.rss_bytes = process.max_rss_bytes = (pid == 102 ? 40 : pid - 50) * kMiB;
        process.rss_growth_bytes_per_second = pid == 102 ? kMiB : 0;
        const std::int64_t change = pid == 102 ? 30 * kMiB : 0;
        process.rss_change = {.total_bytes = change, .live_heap_bytes = 0, .shared_bytes = change};
        process.heap->from_start = false;
        process.heap->traced_seconds = 30;
        process.heap->overhead_ratio = pid / 1e4;
        process.notes = {"The stack table was full."};
        add_site(snapshot, {"accept", "main"}, pid);
        if (pid < 104) {
            process.pss_bytes = 10 * kMiB;
        } else {
            process.state = ProcessState::Exited;
        }
    }
    return snapshot;
}

BlindSpot shared_zone() {
    return {.cause = "shared_memory",
            .bytes = 30 * kMiB,
            .explanation = "Shared memory grew by 30 MiB.",
            .next_step = "Trace with --pages."};
}

Snapshot large_snapshot(std::size_t sites) {
    constexpr std::size_t kSharedFrames = 4096;
    Snapshot snapshot;
    Heap& heap = *add_process(snapshot, 412, "shop").heap;
    for (std::size_t index = 0; index < kSharedFrames; index++) {
        add_frame(snapshot, fmt::format("shop::Layer{}::handle(shop::Request const&, int)", index), index + 1);
    }
    const FrameId wrapper = add_frame(snapshot, "operator new(unsigned long)", 1);
    std::mt19937 random(sites);
    for (std::size_t index = 0; index < sites; index++) {
        Stack stack{wrapper, add_frame(snapshot, fmt::format("shop::Part{}::make(int)", index / 10), index % 10 + 1)};
        // As in a real program, stacks share their outer frames and fan out inward.
        for (std::size_t level = 14 + random() % 9; level > 0; level--) {
            const std::size_t choices = std::min(kSharedFrames / 23, level * level / 3 + 1);
            stack.push_back(static_cast<FrameId>(level * (kSharedFrames / 23) + random() % choices));
        }
        heap.sites.push_back(site_of(std::move(stack), 16 + random() % 65536));
    }
    sum_sites(heap);
    return snapshot;
}

}  // namespace heaptap::test
