#pragma once

#include <gmock/gmock.h>

#include <sstream>

#include "support/child.h"
#include "support/heaps/saved_memory.h"
#include "support/paths.h"

namespace heaptap::test {

struct HeapBuild {
    std::string label;
    std::string allocator;
    std::string program;
    std::string library;  // to preload
    std::string jemalloc_options = "dirty_decay_ms:-1";
};

inline void PrintTo(const HeapBuild& build, std::ostream* out) { *out << build.label; }

/// HEAPTAP_TEST_HEAPS adds other builds of the allocators, as words like `jemalloc=/opt/lib/libjemalloc.so.2`.
inline std::vector<HeapBuild> heap_builds() {
    std::vector<HeapBuild> builds = {{"jemalloc", "jemalloc", "known_heap", "libjemalloc.so.2"},
                                     {"jemalloc_static", "jemalloc", "known_heap_jemalloc", ""},
                                     {"tcmalloc", "tcmalloc", "known_heap", "libtcmalloc_minimal.so.4"},
                                     {"mimalloc", "mimalloc", "known_heap", "libmimalloc.so.2"},
                                     {"musl", "musl", "known_heap_musl", ""},
                                     {"musl_static", "musl", "known_heap_musl_static", ""}};
    const char* more = std::getenv("HEAPTAP_TEST_HEAPS");
    std::istringstream words(more != nullptr ? more : "");
    for (std::string word; words >> word;) {
        const std::string allocator = word.substr(0, word.find('='));
        builds.push_back({word, allocator, "known_heap", word.substr(allocator.size() + 1)});
    }
    return builds;
}

/// A running known_heap, and its own account of its blocks.
struct KnownHeap {
    // Nothing is purged unasked, so that a test can compare before and after.
    KnownHeap(const HeapBuild& build, int count)
        : child({"env", "LD_PRELOAD=" + build.library, "MALLOC_CONF=" + build.jemalloc_options,
                 "TCMALLOC_RELEASE_RATE=0", "MIMALLOC_PURGE_DELAY=100000", "MIMALLOC_DECOMMIT_DELAY=100000",
                 program_path(build.program), std::to_string(count)}) {
        eventually([&] { return child.out().ends_with("ready\n") || !child.running(); });
        std::istringstream words(child.out());
        for (std::string state; words >> state && state != "ready";) {
            std::uint64_t address = 0;
            words >> address;
            if (state == "used") words >> used[address];
            if (state == "freed") freed.push_back(address);
        }
    }

    [[nodiscard]] std::unique_ptr<MemoryReader> memory() const {
        return std::make_unique<ProcessMemory>(static_cast<Pid>(child.pid()));
    }

    void order(const std::string& command) const {
        const std::size_t before = child.out().size();
        child.send(command + "\n");
        ASSERT_TRUE(eventually([&] { return child.out().size() > before; }));
    }

    Child child;
    std::map<std::uint64_t, std::uint64_t> used;  // usable bytes by address
    std::vector<std::uint64_t> freed;
};

inline std::unique_ptr<HeapLayout> only_heap(std::string_view allocator, MemoryReader& memory) {
    auto heaps = heaps_named(allocator, memory);
    if (heaps.size() != 1) throw std::runtime_error("found " + std::to_string(heaps.size()) + " heaps");
    return std::move(heaps.front());
}

/// The usable bytes of each block in use, in order of address.
inline std::vector<AddressRange> blocks_of(const HeapRecord& record) {
    std::vector<AddressRange> blocks;
    for (const BlockRun& run : record.runs) {
        for (std::uint64_t index = 0; index < run.count; index++)
            blocks.push_back({run.address + index * run.stride, run.address + index * run.stride + run.usable_bytes});
    }
    sort_by_start(blocks);
    return blocks;
}

}  // namespace heaptap::test
