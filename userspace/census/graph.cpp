#include "census/graph.h"

#include <atomic>
#include <future>

#include "base/error.h"
#include "census/types.h"
#include "census/word_reader.h"

namespace heaptap::census {
namespace {

constexpr BlockId kBlocksPerTask = 1 << 12;

struct SharedScan {
    const Pass& pass;
    const BlockIndex& blocks;
    Graph& graph;
    TypeNames names;
    std::atomic<bool> wants_edges;
    std::atomic<bool> is_cancelled = false;
    std::atomic<BlockId> next_task = 0;
    std::atomic<std::uint64_t> unread_bytes = 0;
};

/// One thread's part of the scan.
class BlockScanner {
  public:
    BlockScanner(SharedScan& scan, std::size_t thread)
        : scan_(scan),
          blocks_(scan.blocks),
          vertices_(scan.graph.vertices),
          list_(scan.graph.lists[thread]),
          is_caller_(thread == 0),
          typer_(scan.names),
          reader_(scan.pass.memory,
                  scan.pass.heads != nullptr && scan.pass.heads->searches_blocks ? scan.pass.heads : nullptr) {}

    void run() {
        for (BlockId first = 0; (first = scan_.next_task.fetch_add(kBlocksPerTask)) < blocks_.count();) {
            const BlockId end = std::min(blocks_.count(), first + kBlocksPerTask);
            wants_edges_ = scan_.wants_edges;
            for (BlockId id = first; id < end && !scan_.is_cancelled;) id = scan_window(id, end);
            resolve();
            close_block();
        }
        scan_.unread_bytes += reader_.unread_bytes();
    }

  private:
    struct Candidate {
        std::uint64_t word;
        BlockId source;
        bool is_weak;
        BlockIndex::Slot slot;
    };
    static constexpr std::uint64_t kTypeBytes = 48;

    [[nodiscard]] std::uint64_t wanted_end(BlockId id) const {
        const std::uint64_t usable = blocks_.size(id).usable;
        return blocks_.start(id) + (wants_edges_ ? usable : std::min(usable, kTypeBytes));
    }

    void report(BlockId id) {
        constexpr unsigned kReadsPerReport = 32;
        if (is_caller_ && reads_++ % kReadsPerReport == 0) scan_.pass.report("reading blocks", id, blocks_.count());
    }

    /// Reads as many close neighbours at once as fit. Returns the first block that is left.
    BlockId scan_window(BlockId first, BlockId limit) {
        report(first);
        AddressRange range{blocks_.start(first), wanted_end(first)};
        if (size_of(range) > WordReader::kMaxBytes) return scan_large(first);
        BlockId end = first + 1;
        for (; end < limit && blocks_.start(end) - range.end < WordReader::kWorthSkipping; end++) {
            if (wanted_end(end) - range.start > WordReader::kMaxBytes) break;
            range.end = wanted_end(end);
        }
        const Words words = reader_.read(range);
        for (BlockId id = first; id < end; id++) {
            const std::uint64_t start = blocks_.start(id);
            store_checksum(id, scan_head(id, words.subspan((start - range.start) / 8, (wanted_end(id) - start) / 8)));
        }
        return end;
    }

    BlockId scan_large(BlockId id) {
        const std::uint64_t rest = blocks_.start(id) + WordReader::kMaxBytes;
        std::uint64_t sum = scan_head(id, reader_.read({blocks_.start(id), rest}));
        reader_.for_each_window({rest, blocks_.end(id)}, [&](std::uint64_t /*address*/, Words words) {
            if (scan_.is_cancelled) throw Error("the scan was cancelled");
            report(id);
            sum += scan_words(id, words, false);
        });
        store_checksum(id, sum);
        return id + 1;
    }

    void store_checksum(BlockId id, std::uint64_t sum) { vertices_[id].checksum = Vertex::checksum_of(sum); }

    std::uint64_t scan_head(BlockId id, Words words) {
        const Typer::Answer answer = typer_.type_of(words, blocks_.size(id));
        vertices_[id].group = answer.group;
        if (!wants_edges_) return 0;
        if (!answer.collector_word) return scan_words(id, words, false);
        const std::size_t links = *answer.collector_word;
        std::uint64_t sum = scan_words(id, words.first(links), false);
        sum += scan_words(id, words.subspan(links, 2), true);
        return sum + scan_words(id, words.subspan(links + 2), false);
    }

    std::uint64_t scan_words(BlockId id, Words words, bool are_weak) {
        std::uint64_t sum = 0;
        for (const std::uint64_t word : words) {
            sum += word;
            if (blocks_.may_point_in(word) && word != 0) [[unlikely]] {
                consider(id, word, are_weak);
            }
        }
        return sum;
    }

    void consider(BlockId id, std::uint64_t word, bool is_weak) {
        const BlockIndex::Slot slot = blocks_.slot_of(blocks_.without_tag(word));
        if (slot == nullptr) return;
        __builtin_prefetch(slot);
        candidates_[candidate_count_++] = {word, id, is_weak, slot};
        if (candidate_count_ == candidates_.size()) resolve();
    }

    void resolve() {
        const auto candidates = std::span(candidates_).first(std::exchange(candidate_count_, 0));
        if (!scan_.wants_edges) return;
        for (const Candidate& each : candidates) blocks_.prefetch_blocks(each.slot);
        try {
            for (const Candidate& each : candidates) {
                const BlockId target = blocks_.find(each.slot, blocks_.without_tag(each.word));
                if (target == kNoBlock || target == each.source) continue;
                add_edge(each.source, {edge_to(blocks_, target, each.word).bits | (each.is_weak ? Edge::kWeak : 0)});
            }
        } catch (const OverLimit&) {
            scan_.wants_edges = false;
        }
    }

    void add_edge(BlockId source, Edge edge) {
        if (source != open_block_) {
            close_block();
            open_block_ = source;
            open_first_ = list_.size();
        } else if (list_.back().bits == edge.bits) {
            return;
        }
        if (list_.size() == Vertex::kSecondList) throw OverLimit();
        list_.push_back(edge);
    }

    void close_block() {
        if (open_block_ == kNoBlock || list_.size() == open_first_) return;
        list_.back().bits |= Edge::kLast;
        vertices_[std::exchange(open_block_, kNoBlock)].edges =
            list_.size() == open_first_ + 1 ? list_.pop_back().bits
                                            : Vertex::kInList | (is_caller_ ? 0 : Vertex::kSecondList) | open_first_;
    }

    SharedScan& scan_;
    const BlockIndex& blocks_;
    const FlatArray<Vertex>& vertices_;
    FlatArray<Edge>& list_;
    bool is_caller_;
    bool wants_edges_ = false;
    Typer typer_;
    WordReader reader_;
    unsigned reads_ = 0;
    std::array<Candidate, 64> candidates_{};
    std::size_t candidate_count_ = 0;
    BlockId open_block_ = kNoBlock;
    std::uint32_t open_first_ = 0;
};

}  // namespace

void scan_blocks(const Pass& pass, Inventory& inventory, Graph& graph) {
    graph.vertices = FlatArray<Vertex>(pass.budget, inventory.blocks.count());
    SharedScan scan{pass, inventory.blocks, graph, {pass.memory, inventory}, pass.request.depth == Depth::Graph};
    std::future<void> other;
    if (inventory.blocks.count() > kBlocksPerTask) {
        other = std::async(std::launch::async, [&] { BlockScanner(scan, 1).run(); });
    }
    try {
        BlockScanner(scan, 0).run();
        while (other.valid() && other.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
            pass.report("reading blocks", 1, 1);
        }
    } catch (...) {
        scan.is_cancelled = true;
        throw;
    }
    if (other.valid()) other.get();
    graph.has_edges = scan.wants_edges;
    graph.unread_bytes = scan.unread_bytes;
}

}  // namespace heaptap::census
