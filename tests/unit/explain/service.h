// A simulated service and its allocator, probed for 20 ms of every half second and looked at after each window.
#pragma once

#include "explain/conclusion.h"
#include "explain/recorder.h"
#include "report/words/finding_words.h"
#include "snapshot/snapshot_json.h"
#include "trace/ledger/sample_book.h"
#include "trace/sources/size_classes.h"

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
        used_bytes_ += size;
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
        used_bytes_ -= block.entry.size;
        if (in_window_) book_.free(time_ += 1ns, block);
    }

    /// Calls `tick` every 10 ms, with the seconds gone by.
    void run(Duration length, const std::function<void(double)>& tick) {
        for (int count = 0; count < length / 10ms; count++, time_ += 10ms) {
            if (count % 50 == 0) book_.cover_gap(24);
            in_window_ = count % 50 < 2;
            if (count % 50 == 2) book_.close_window(time_ - 9ms);
            if (count % 40 == 0) counters_.emplace_back(time_, used_bytes_);
            if (count % ticks_between_looks == 3) look(census::Depth::Sizes);
            if (count % ticks_between_graphs == 3) look(census::Depth::Graph);
            tick(count / 100.0);
        }
    }

    [[nodiscard]] SiteEstimate estimate(SiteId site) const {
        return classes.estimates().contains(site) ? classes.estimates().at(site) : SiteEstimate{};
    }

    /// By way of a recording. A stack is the number of its site.
    [[nodiscard]] Snapshot conclusion() const {
        Snapshot snapshot{.processes = {{.pid = Pid{1}, .comm = "service", .memory_limit = memory_limit}}};
        for (std::uint32_t site = 0; site < 8; site++)
            snapshot.frames.push_back({.function = "site_" + std::to_string(site), .file = "service.c", .line = site});
        recorder.describe(snapshot.processes[0], [](SiteId site) { return Stack{FrameId{raw(site)}}; });
        snapshot = parse_snapshot(to_json(snapshot));
        conclude(snapshot, {});
        put_into_words(snapshot);
        return snapshot;
    }
    [[nodiscard]] Process explained() const { return conclusion().processes.at(0); }

    int ticks_between_looks = 50;
    int ticks_between_graphs = 100;
    Duration age = 1s;
    Bytes below_peak_bytes = 0;
    bool is_runtime = false;  // its blocks are not malloc's
    std::optional<MemoryLimit> memory_limit;
    /// Adds to each look, or changes it.
    std::function<void(SampledLook&)> edit_look = [](SampledLook& /*sampled*/) {};
    SizeClassHistory classes;
    Recorder recorder;

  private:
    struct Block {
        SiteId site{};
        std::uint64_t holder = 0;
        TrackedBlock tracked;

        [[nodiscard]] census::Key group() const { return census::Key{tracked.entry.size}; }
        [[nodiscard]] census::Key finding() const {
            return census::Key{100 + (holder != 0 ? holder : tracked.entry.size)};
        }
    };

    void look(census::Depth depth) {
        SampledLook sampled{
            .time = time_, .witnesses = book_.witnesses(), .wanted = depth, .counters = std::exchange(counters_, {})};
        sampled.look.subject = {.started_ms = std::chrono::duration_cast<std::chrono::milliseconds>(
                                                  to_wall_time(kStart - age).time_since_epoch())
                                                  .count(),
                                .rss = RssParts{used_bytes_},
                                .max_rss_bytes = used_bytes_ + below_peak_bytes};
        sampled.look.holdings_read = ++looks_;
        census::Result& result = sampled.look.result = {
            .depth = depth,
            .heaps = {{.allocator = "glibc", .belongs_to_runtime = is_runtime, .used = {blocks_.size(), used_bytes_}}}};
        if (depth == census::Depth::Graph) result.unreachable.emplace();
        std::map<census::Key, census::Amount> groups;
        std::map<census::Key, census::Finding> findings;
        for (const auto& [address, block] : blocks_) {
            groups[block.group()] += {1, block.tracked.entry.size};
            if (depth != census::Depth::Graph) continue;
            census::Finding& finding = findings[block.finding()];
            finding.key = block.finding();
            finding.kind = block.holder != 0 ? MemoryKind::Held : MemoryKind::Unreachable;
            finding.charge.bytes = finding.bytes += block.tracked.entry.size;
            finding.count++;
        }
        for (const auto& [key, amount] : groups) result.groups.push_back({.key = key, .amount = amount});
        for (const auto& [key, finding] : findings) result.findings.push_back(finding);
        for (const Witness& witness : sampled.witnesses) {
            const auto block = blocks_.find(witness.address);
            if (block == blocks_.end()) {
                result.witnesses.push_back({.state = census::Location::State::Free});
                book_.forget(witness);
                continue;
            }
            result.witnesses.push_back({.state = census::Location::State::BlockStart,
                                        .block_address = witness.address,
                                        .block_bytes = block->second.tracked.entry.size,
                                        .group = block->second.group(),
                                        .finding = block->second.finding()});
            book_.note_contents(witness, {static_cast<std::uint16_t>(block->second.site)}, time_);
        }
        edit_look(sampled);
        classes.add(sampled);
        recorder.add(sampled);
    }

    static constexpr Instant kStart{24h};
    Instant time_ = kStart;
    std::uint64_t looks_ = 0;
    Bytes used_bytes_ = 0;
    std::vector<std::pair<Instant, Bytes>> counters_;
    bool in_window_ = false;
    std::uint64_t top_ = 1 << 20;
    std::map<std::uint64_t, std::vector<std::uint64_t>> caches_;  // of free blocks, by size
    std::unordered_map<std::uint64_t, Block> blocks_;
    SampleBook book_;
};

constexpr SiteId kLeak{1};
constexpr SiteId kChurn{2};
constexpr SiteId kCache{3};
constexpr std::uint64_t kSize = 1000;
constexpr double kRate = kSize * 100;  // of a block a tick

}  // namespace heaptap::test
