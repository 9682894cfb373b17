#include "heap/census/graph.h"

#include <atomic>
#include <future>

#include "base/error.h"
#include "heap/census/pointers.h"
#include "heap/census/types.h"

namespace heaptap::census {
namespace {

constexpr BlockId kMinBlocksPerTask = 1 << 12;

/// Tasks are long, so that the reader can run ahead.
BlockId blocks_per_task(const BlockIndex& blocks) {
    constexpr BlockId kTasks = 32;
    return std::max(kMinBlocksPerTask, blocks.count() / kTasks);
}

struct SharedScan {
    const Pass& pass;
    const BlockIndex& blocks;
    const AddressSpace& space;
    Graph& graph;
    TypeNames names;
    bool wants_edges;
    FlatArray<FormerEdges>* former = nullptr;  // only when blocks are read again
    std::atomic<bool> is_cancelled = false;
    std::atomic<BlockId> taken = 0;  // how many blocks have been given to a thread
    std::mutex mutex;                // for `former` and the loose pointers
};

/// One thread's part of the scan.
class BlockScanner {
  public:
    BlockScanner(SharedScan& scan, std::size_t thread)
        : scan_(scan),
          blocks_(scan.blocks),
          graph_(scan.graph),
          vertices_(scan.graph.vertices),
          list_(scan.graph.lists[thread]),
          thread_(thread),
          typer_(scan.names),
          reader_(scan.pass.memory),
          finder_(scan.blocks),
          vacancies_(scan.space, scan.blocks) {}

    void run() {
        const BlockId task = blocks_per_task(blocks_);
        // The highest come first: huge blocks tend to be there, and one that came last would leave a thread idle.
        while ((taken_ = scan_.taken.fetch_add(task)) < blocks_.count()) {
            const BlockId end = blocks_.count() - taken_;
            for (BlockId id = end - std::min(end, task); id < end && !scan_.is_cancelled;) id = scan_window(id, end);
            resolve(true);
        }
    }

  private:
    struct Candidate {
        Pointer pointer;
        BlockId source;
        BlockIndex::Slot slot;
    };
    static constexpr std::uint64_t kTypeBytes = 48;

    [[nodiscard]] std::uint64_t wanted_end(BlockId id) const {
        const std::uint64_t usable = blocks_.size(id).usable;
        return blocks_.start(id) + (scan_.wants_edges ? usable : std::min(usable, kTypeBytes));
    }

    [[gnu::noinline]] void report() {
        constexpr unsigned kReadsPerReport = 32;
        if (thread_ != 0 || reads_++ % kReadsPerReport != 0) return;
        scan_.pass.report(scan_.former != nullptr ? "reading what has changed" : "reading blocks", taken_,
                          blocks_.count());
    }

    /// Scans as many adjacent blocks as fit in one read. Returns the first block not scanned.
    [[gnu::flatten]] BlockId scan_window(BlockId first, BlockId limit) {
        if (vertices_[first].is_freed) return first + 1;
        report();
        AddressRange range{blocks_.start(first), wanted_end(first)};
        if (size_of(range) > WordReader::kMaxBytes) return scan_large(first);
        BlockId end = first + 1;
        for (; end < limit && blocks_.start(end) - range.end < WordReader::kWorthSkipping; end++) {
            if (wanted_end(end) - range.start > WordReader::kMaxBytes) break;
            range.end = wanted_end(end);
        }
        const std::uint64_t unread_bytes = reader_.unread_bytes();
        const Words window = reader_.read(range);
        Pointers pointers = find_pointers(window);
        const bool is_whole = reader_.unread_bytes() == unread_bytes;
        for (BlockId id = first; id < end; id++) {
            const AddressRange block{blocks_.start(id), wanted_end(id)};
            const std::size_t offset = (block.start - range.start) / 8;
            const Words words = window.subspan(offset, size_of(block) / 8);
            const bool is_unread = !is_whole && scan_.pass.memory.resident_bytes(block) < size_of(block);
            const std::uint64_t sum = scan_.wants_edges ? finder_.sum_of(offset, offset + words.size()) : 0;
            if (scan_.former != nullptr && !needs_rescan(id, sum, is_unread)) continue;
            scan_head(id, words, take_pointers(pointers, offset, offset + words.size()), offset);
            end_scan(id, sum, is_unread);
        }
        return end;
    }

    Pointers find_pointers(Words words, std::uint64_t before = 0) {
        return scan_.wants_edges ? finder_.find(words, before) : Pointers();
    }

    [[gnu::noinline]] BlockId scan_large(BlockId id) {
        const AddressRange block{blocks_.start(id), blocks_.end(id)};
        const std::uint64_t unread_bytes = reader_.unread_bytes();
        std::uint64_t sum = 0;
        const auto for_each_window = [&](AddressRange range, const auto& visit) {
            reader_.for_each_window(range, [&](std::uint64_t /*address*/, Words words) {
                if (scan_.is_cancelled) throw Error("the scan was cancelled");
                report();
                sum += sum_of(words);
                visit(words);
            });
        };
        if (scan_.former != nullptr) {
            if (!vertices_[id].is_stale) for_each_window(block, [](Words /*words*/) {});
            if (!needs_rescan(id, sum, reader_.unread_bytes() != unread_bytes)) return id + 1;
        }
        const std::uint64_t rest = block.start + WordReader::kMaxBytes;
        const Words head = reader_.read({block.start, rest});
        sum = sum_of(head);
        scan_head(id, head, find_pointers(head), 0);
        std::uint64_t last_word = head.back();
        for_each_window({rest, block.end}, [&](Words words) {
            if (words.empty() || vertices_[id].is_table) return;
            for (const Pointer pointer : find_pointers(words, std::exchange(last_word, words.back())))
                consider(id, pointer);
        });
        end_scan(id, sum, reader_.unread_bytes() != unread_bytes);
        return id + 1;
    }

    /// If the block needs a rescan, also moves its edges to `former`.
    bool needs_rescan(BlockId id, std::uint64_t sum, bool is_unread) {
        Vertex& vertex = vertices_[id];
        const bool is_same = checksum_of(sum) == graph_.checksums[id] || (is_unread && !vertex.is_unread);
        if (vertex.is_freed || (is_same && !vertex.is_stale)) return false;
        if (!is_same) vertex.is_changed = true;
        vertex.is_stale = false;
        const std::scoped_lock lock(scan_.mutex);
        scan_.former->push_back({id, std::exchange(vertex.edges, 0)});
        return true;
    }

    void end_scan(BlockId id, std::uint64_t sum, bool is_unread) {
        vertices_[id].is_unread = is_unread;
        if (!graph_.checksums.empty()) graph_.checksums[id] = checksum_of(sum);
    }

    /// The block begins at the word `offset` of those in which `pointers` were found.
    void scan_head(BlockId id, Words words, Pointers pointers, std::size_t offset) {
        const Typer::Answer answer = typer_.type_of(words, blocks_.size(id));
        Vertex& vertex = vertices_[id];
        vertex.group = answer.group;
        if (vertex.is_table) return;
        vertex.is_collectable = answer.references.is_collectable;
        for (const Pointer pointer : pointers) {
            if (!answer.references.is_weak(pointer.word - offset)) consider(id, pointer);
        }
    }

    void consider(BlockId id, Pointer pointer) {
        const BlockIndex::Slot slot = blocks_.slot_of(blocks_.without_tag(pointer.value));
        if (slot == nullptr && !vacancies_.contain(blocks_.without_tag(pointer.value))) return;
        __builtin_prefetch(slot);
        candidates_[candidate_count_++] = {pointer, id, slot};
        if (candidate_count_ == candidates_.size()) resolve(false);
    }

    [[gnu::noinline, gnu::flatten]] void resolve(bool is_last) {
        const auto candidates = std::span(candidates_).first(std::exchange(candidate_count_, 0));
        for (const Candidate& each : candidates) {
            if (each.slot != nullptr) blocks_.prefetch_blocks(each.slot);
        }
        for (const Candidate& each : candidates) {
            const BlockId target = blocks_.find(each.slot, blocks_.without_tag(each.pointer.value));
            if (target == kNoBlock) add_loose(each);
            if (target == kNoBlock || target == each.source) continue;
            const auto edge = graph_.edge_to(blocks_, target, each.pointer);
            if (edge) add_edge(each.source, *edge);
            if (edge && edge->strength() == Strength::Interior && may_be_cut_up(target)) add_loose(each);
        }
        if (is_last) close_block();
    }

    /// A large block may have been freed and split since the walk, so a pointer into it may lead to a new block.
    bool may_be_cut_up(BlockId id) {
        constexpr std::uint64_t kLargeBytes = 1024;
        constexpr std::size_t kMaxPointers = 1 << 18;
        return blocks_.size(id).usable >= kLargeBytes && pointers_into_large_++ < kMaxPointers;
    }

    [[gnu::noinline]] void add_loose(const Candidate& candidate) {
        constexpr std::size_t kSpare = 1 << 20;
        const auto [address, form, word] = candidate.pointer;
        if (graph_.checksums.empty() || form != Pointer::Form::Plain || blocks_.without_tag(address) != address) return;
        if (!vacancies_.contain(address)) return;
        const std::scoped_lock lock(scan_.mutex);
        if (graph_.loose.size() < blocks_.count() + kSpare) graph_.loose.push_back({address, candidate.source});
    }

    void add_edge(BlockId source, Edge edge) {
        if (source != open_block_) {
            close_block();
            open_block_ = source;
            open_first_ = list_.size();
        } else if (list_.back().bits == edge.bits) {
            return;
        }
        list_.push_back(edge);
    }

    void close_block() {
        if (open_block_ != kNoBlock)
            graph_.close_list(vertices_[std::exchange(open_block_, kNoBlock)], thread_, open_first_);
    }

    SharedScan& scan_;
    const BlockIndex& blocks_;
    Graph& graph_;
    const FlatArray<Vertex>& vertices_;
    FlatArray<Edge>& list_;
    std::size_t thread_;
    Typer typer_;
    WordReader reader_;
    PointerFinder finder_;
    Vacancies vacancies_;
    BlockId taken_ = 0;  // before this thread's task
    unsigned reads_ = 0;
    std::size_t pointers_into_large_ = 0;
    std::array<Candidate, 64> candidates_{};
    std::size_t candidate_count_ = 0;
    BlockId open_block_ = kNoBlock;
    std::uint32_t open_first_ = 0;
};

void run_scan(SharedScan& scan) {
    std::future<void> other;
    if (scan.blocks.count() > kMinBlocksPerTask) {
        other = std::async(std::launch::async, [&] { BlockScanner(scan, 1).run(); });
    }
    try {
        BlockScanner(scan, 0).run();
        while (other.valid() && other.wait_for(std::chrono::milliseconds(50)) != std::future_status::ready) {
            scan.pass.report("reading blocks", 1, 1);
        }
    } catch (...) {
        scan.is_cancelled = true;
        throw;
    }
    if (other.valid()) other.get();
}

}  // namespace

void Graph::add_edges(FlatArray<ExtraEdge>& extra) {
    std::ranges::sort(extra, {}, [](ExtraEdge each) { return std::uint64_t{each.source} << 32U | each.edge.bits; });
    EdgeList& list = lists[0];
    const auto append = [&](Edge edge) { list.push_back({edge.bits & ~Edge::kLast}); };
    for (const ExtraEdge* each = extra.begin(); each != extra.end();) {
        const BlockId source = each->source;
        const std::size_t first = list.size();
        std::size_t count = 0;
        for_each_edge(vertices[source], [&](Edge /*edge*/) { count++; });
        list.reserve(first + count);  // the edges that are copied may be in this list
        for_each_edge(vertices[source], append);
        for (; each != extra.end() && each->source == source; each++) append(each->edge);
        close_list(vertices[source], 0, first);
    }
}

void add_vertices(const Pass& pass, const Inventory& inventory, Graph& graph) {
    const BlockIndex& blocks = inventory.blocks;
    graph.vertices.extend(blocks.count());
    if (pass.request.depth == Depth::Graph && pass.memory.is_live()) graph.checksums.extend(blocks.count());
    constexpr std::uint64_t kMaxTagBytes = 7;
    graph.header_bytes = inventory.objects != nullptr ? inventory.objects->max_header_bytes() : kMaxTagBytes;
    if (inventory.objects != nullptr) graph.collector = inventory.objects->collector();
    for (const std::uint64_t start : inventory.table_starts) {
        const BlockId id = blocks.find(start);
        if (id != kNoBlock && blocks.start(id) == start) graph.vertices[id].is_table = true;
    }
}

void scan_blocks(const Pass& pass, Inventory& inventory, const AddressSpace& space, Graph& graph) {
    add_vertices(pass, inventory, graph);
    SharedScan scan{pass, inventory.blocks, space, graph, {pass.memory, inventory}, pass.request.depth == Depth::Graph};
    run_scan(scan);
}

FlatArray<FormerEdges> rescan_blocks(const Pass& pass, Inventory& inventory, const AddressSpace& space, Graph& graph) {
    FlatArray<FormerEdges> former(pass.budget);
    SharedScan scan{pass, inventory.blocks, space, graph, {pass.memory, inventory}, true, &former};
    run_scan(scan);
    return former;
}

}  // namespace heaptap::census
