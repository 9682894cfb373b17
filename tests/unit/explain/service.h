// A simulated service and its allocator, probed for 20 ms of every half second and looked at after each window.
#pragma once

#include "explain/inquiry.h"
#include "explain/size_classes.h"
#include "ledger/sample_book.h"

namespace heaptap::test {

using namespace std::chrono_literals;

class Service {
  public:
    /// A block with a `holder` is held, and one without is lost.
    std::uint64_t allocate(SiteId site, std::uint64_t size, std::uint64_t holder = 0) {
        std::vector<std::uint64_t>& cache = caches_[size];
        const bool is_slow = cache.empty();
        const std::uint64_t address = is_slow ? top_ += size : cache.back();
        if (!is_slow) cache.pop_back();
        const auto born = static_cast<std::uint64_t>((time_ += 1ns).time_since_epoch().count());
        const Block& block = blocks_[address] = {site, holder, {address, {.size = size, .born = born}}};
        if (in_window_) book_.allocate(site, block.tracked);
        if (!in_window_ && is_slow) book_.add_from_slow_path(site, block.tracked);
        return address;
    }

    void hand_over(std::uint64_t holder, std::uint64_t heir) {
        for (auto& [address, block] : blocks_) block.holder = block.holder == holder ? heir : block.holder;
    }

    void free(std::uint64_t address) {
        const TrackedBlock block = blocks_.extract(address).mapped().tracked;
        caches_[block.entry.size].push_back(address);
        if (in_window_) book_.free(time_ += 1ns, block);
    }

    /// Calls `tick` every 10 ms, with the seconds gone by.
    void run(Duration length, const std::function<void(double)>& tick) {
        for (int count = 0; count < length / 10ms; count++, time_ += 10ms) {
            if (count % 50 == 0) book_.cover_gap(24);
            in_window_ = count % 50 < 2;
            if (count % 50 == 2) book_.close_window(time_ - 9ms);
            if (count % ticks_between_looks == 3) look(census::Depth::Sizes);
            if (count % ticks_between_graphs == 3) look(census::Depth::Graph);
            tick(count / 100.0);
        }
    }

    [[nodiscard]] SiteEstimate estimate(SiteId site) const {
        return classes.estimates().contains(site) ? classes.estimates().at(site) : SiteEstimate{};
    }

    /// A stack is the number of its site.
    [[nodiscard]] Process explained() const {
        Process process;
        inquiry_.describe(process, [](SiteId site) { return Stack{FrameId{raw(site)}}; });
        return process;
    }

    int ticks_between_looks = 50;
    int ticks_between_graphs = 100;
    std::optional<double> rss_growth;
    std::uint64_t unexplained_bytes = 0;
    std::uint64_t library_bytes = 0;
    std::uint64_t kernel_bytes = 0;
    bool is_runtime = false;  // its blocks are not malloc's
    SizeClassHistory classes;

  private:
    struct Block {
        SiteId site{};
        std::uint64_t holder = 0;
        TrackedBlock tracked;

        [[nodiscard]] census::Key group() const { return census::Key{tracked.entry.size}; }
        [[nodiscard]] census::Key finding() const { return census::Key{holder != 0 ? holder : tracked.entry.size}; }
    };

    void look(census::Depth depth) {
        Sighting sighting{.time = time_, .witnesses = book_.witnesses(), .rss_growth = rss_growth};
        census::Result& result = sighting.look.result = {.depth = depth, .heaps = {{.allocator = "glibc"}}};
        result.resident.mappings = unexplained_bytes;
        std::map<census::Key, census::Amount> groups;
        std::map<census::Key, census::Finding> findings;
        for (const auto& [address, block] : blocks_) {
            groups[block.group()] += {1, block.tracked.entry.size};
            (is_runtime ? result.resident.runtime : result.resident.in_use) += block.tracked.entry.size;
            if (depth != census::Depth::Graph) continue;
            census::Finding& finding = findings[block.finding()];
            finding.key = block.finding();
            finding.kind = block.holder != 0 ? census::Kind::Held : census::Kind::Unreachable;
            finding.bytes += block.tracked.entry.size;
        }
        for (const auto& [key, amount] : groups) result.groups.push_back({.key = key, .amount = amount});
        for (const auto& [key, finding] : findings) result.findings.push_back(finding);
        if (library_bytes != 0) result.findings.push_back({census::Key{99}, census::Kind::Files, library_bytes});
        if (kernel_bytes != 0) result.findings.push_back({census::Key{98}, census::Kind::Kernel, kernel_bytes});
        sighting.look.finding_roots.resize(result.findings.size());
        for (const Witness& witness : sighting.witnesses) {
            const auto block = blocks_.find(witness.address);
            if (block == blocks_.end()) {
                result.witnesses.push_back({.state = census::Witness::State::Free});
                book_.forget(witness);
                continue;
            }
            result.witnesses.push_back({.state = census::Witness::State::BlockStart,
                                        .block_address = witness.address,
                                        .block_bytes = block->second.tracked.entry.size,
                                        .group = block->second.group(),
                                        .finding = block->second.finding()});
            book_.note_contents(witness, {static_cast<std::uint16_t>(block->second.site)});
        }
        classes.add(sighting);
        inquiry_.add(sighting, is_runtime ? 0 : classes.growth());
    }

    Instant time_{1h};
    bool in_window_ = false;
    std::uint64_t top_ = 1 << 20;
    std::map<std::uint64_t, std::vector<std::uint64_t>> caches_;  // of free blocks, by size
    std::unordered_map<std::uint64_t, Block> blocks_;
    SampleBook book_;
    Inquiry inquiry_;
};

}  // namespace heaptap::test
