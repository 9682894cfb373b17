#include "heap/census/sample_scan.h"

#include "heap/census/types.h"

namespace heaptap::census {
namespace {

/// A set of numbers that may hold others too.
class NumberFilter {
  public:
    NumberFilter(MemoryBudget& budget, std::uint64_t bits) : words_(budget, std::bit_ceil(bits / 64 + 1)) {}

    [[nodiscard]] bool has(std::uint64_t number) const { return (word_of(number) >> number % 64 & 1U) != 0; }
    void add(std::uint64_t number) { word_of(number) |= std::uint64_t{1} << number % 64; }
    [[nodiscard]] std::uint64_t capacity() const { return 64 * words_.size(); }

  private:
    [[nodiscard]] std::uint64_t& word_of(std::uint64_t number) const {
        return words_[number / 64 & (words_.size() - 1)];
    }

    FlatArray<std::uint64_t> words_;
};

/// Rejects nearly all addresses that are in no block of an index, from tables that fit a CPU's cache.
class BlockFilter {
  public:
    BlockFilter(MemoryBudget& budget, const BlockIndex& blocks)
        : lines_(budget, 32ULL * blocks.count()), pages_(budget, 4ULL * blocks.count()) {
        for (BlockId id = 0; id < blocks.count(); id++) {
            const auto add = [&](NumberFilter& filter, std::uint64_t unit) {
                const std::uint64_t first = blocks.start(id) / unit;
                const std::uint64_t last = std::min((blocks.end(id) - 1) / unit, first + filter.capacity());
                for (std::uint64_t number = first; number <= last; number++) filter.add(number);
            };
            blocks.size(id).usable < kPageBytes ? add(lines_, kLineBytes) : add(pages_, kPageBytes);
        }
    }

    [[nodiscard]] bool may_have(std::uint64_t address) const {
        return (static_cast<unsigned>(lines_.has(address / kLineBytes)) |
                static_cast<unsigned>(pages_.has(address / kPageBytes))) != 0;
    }

  private:
    static constexpr std::uint64_t kLineBytes = 64;
    static constexpr std::uint64_t kPageBytes = 4096;

    NumberFilter lines_;
    NumberFilter pages_;
};

class SampleScanner {
  public:
    SampleScanner(const Pass& pass, Inventory& inventory, Graph& graph, SampleLinks& links)
        : pass_(pass),
          inventory_(inventory),
          blocks_(inventory.blocks),
          graph_(graph),
          links_(links),
          is_first_(graph.vertices.empty()),
          names_(pass.memory, inventory),
          filter_(pass.budget, blocks_),
          links_to_(pass.budget, blocks_.count()),
          linked_shapes_(pass.budget, 8ULL * blocks_.count()),
          connectors_(pass.budget) {}

    void run(const Layouts& layouts, Inventory& latest) {
        add_vertices(pass_, inventory_, graph_);
        links_.shapes.extend(blocks_.count());
        links_.first_of_last_reading = links_.links.size();
        if (is_first_) links_.first_connector = blocks_.count();
        std::ranges::sort(links_.pointers, {}, &SampledPointer::address);
        const Request request{.depth = Depth::Sizes, .progress = [&](std::string_view /*stage*/, double share) {
                                  if (pass_.request.progress)
                                      pass_.request.progress(is_first_ ? "reading blocks" : "reading blocks again",
                                                             share);
                              }};
        take_inventory({pass_.memory, request, pass_.budget}, layouts, latest,
                       [&](const BlockRun& run) { add(run, latest.heaps.size()); });
        flush();
        for (BlockId id = 0; id < blocks_.count(); id++) {
            Vertex& vertex = graph_.vertices[id];
            const bool was_met = vertex.is_seen;
            vertex.is_seen = false;
            vertex.is_changed |= !was_met;
            vertex.is_freed = !was_met && find_containing(latest.unreadable, blocks_.start(id)) == nullptr;
            if (!was_met) vertex.group = blocks_.size(id).group;
        }
        const BlockId first_new = blocks_.count();
        blocks_.add_late(connectors_);
        add_vertices(pass_, inventory_, graph_);
        links_.shapes.extend(blocks_.count());
        for (BlockId id = first_new; id < blocks_.count(); id++) {
            graph_.vertices[id].group = blocks_.size(id).group;
            graph_.vertices[id].has_unlisted_source = !is_first_;  // no reading has looked for its links
        }
    }

  private:
    static constexpr std::uint16_t kConnectorsOfKind = 256;
    static constexpr std::uint8_t kLinksOfAnyShape = 4;  // to one block; further ones are kept only from new shapes

    struct Run : BlockRun {
        std::uint32_t size = 0;  // an index into the sizes of `blocks_`, with a weight of 0
    };
    struct Source {
        std::uint64_t start = 0;
        Shape shape;
        ObjectReferences references;
        BlockId id = kNoBlock;
        std::uint32_t size = 0;
        bool is_connector = false;  // a new one, which has no id yet
    };

    std::uint32_t size_index(const BlockRun& run, std::uint32_t heap) {
        std::uint32_t& recent = recent_sizes_[run.stride / 8 % recent_sizes_.size()];
        const BlockSize& size = blocks_.sizes()[recent];
        if (size.weight == 0 && size.stride == run.stride && size.usable == run.usable_bytes && size.heap == heap)
            return recent;
        const auto [entry, is_new] = sizes_.try_emplace({heap, run.stride, run.usable_bytes});
        if (is_new)
            entry->second =
                blocks_.add_size({run.usable_bytes, run.stride, heap, inventory_.groups.of_size(heap, run.stride), 0});
        return recent = entry->second;
    }

    void note_targets(const Run& run) {
        const FlatArray<SampledPointer>& pointers = links_.pointers;
        const auto is_before = [&](const SampledPointer& each) { return each.address < run.address; };
        // A walk goes in order, so the search can mostly be left out.
        const bool is_placed = (next_pointer_ == 0 || is_before(pointers[next_pointer_ - 1])) &&
                               (next_pointer_ == pointers.size() || !is_before(pointers[next_pointer_]));
        if (!is_placed) next_pointer_ = std::ranges::partition_point(pointers, is_before) - pointers.begin();
        for (;
             next_pointer_ < pointers.size() && pointers[next_pointer_].address < run.address + run.count * run.stride;
             next_pointer_++) {
            pointers[next_pointer_].target = blocks_.sizes()[run.size].group;
            pointers[next_pointer_].has_target = true;
        }
    }

    /// Gathers adjacent blocks until they fill a window.
    void add(const BlockRun& whole, std::uint32_t heap) {
        Run run{whole, size_index(whole, heap)};
        if (!is_first_) note_targets(run);
        while (run.count != 0) {
            const std::uint64_t first_end = run.address + run.usable_bytes;
            if (run.address - window_.end >= WordReader::kWorthSkipping ||
                first_end - window_.start > WordReader::kMaxBytes) {
                flush();
                window_ = {run.address, run.address};
            }
            Run part = run;
            if (run.usable_bytes > WordReader::kMaxBytes) {
                part.count = 1;
                scan_large(part);
            } else {
                if (run.count > 1)
                    part.count = std::min<std::uint64_t>(
                        run.count, (window_.start + WordReader::kMaxBytes - first_end) / run.stride + 1);
                window_.end = first_end + (part.count - 1) * run.stride;
                runs_.push_back(part);
            }
            run.address += part.count * run.stride;
            run.count -= part.count;
        }
    }

    /// Also prefetches what the look-ups will need.
    Pointers keep_near_sample(Pointers pointers) {
        near_.resize(std::max(near_.size(), pointers.size()));
        std::size_t count = 0;
        for (const Pointer pointer : pointers) {
            near_[count] = pointer;
            count += filter_.may_have(blocks_.without_tag(pointer.value)) ? 1 : 0;
        }
        const Pointers near = std::span(near_).first(count);
        const auto slot_of = [&](Pointer pointer) { return blocks_.slot_of(blocks_.without_tag(pointer.value)); };
        for (const Pointer pointer : near) __builtin_prefetch(slot_of(pointer));
        for (const Pointer pointer : near) {
            if (const BlockIndex::Slot slot = slot_of(pointer)) blocks_.prefetch_blocks(slot);
        }
        return near;
    }

    [[nodiscard]] BlockId vertex_at(std::uint64_t start, const Run& run) const {
        const BlockId id = filter_.may_have(start) ? blocks_.find(start) : kNoBlock;
        return id != kNoBlock && blocks_.start(id) == start && blocks_.size(id).usable == run.usable_bytes ? id
                                                                                                           : kNoBlock;
    }

    void flush() {
        if (runs_.empty()) return;
        const std::uint64_t unread_bytes = reader_.unread_bytes();
        const Words window = reader_.read(window_);
        const bool is_unread = reader_.unread_bytes() != unread_bytes;
        Pointers all = finder_.find(window);
        Pointers near = keep_near_sample(all);
        for (const Run& run : runs_) {
            for (std::uint64_t each = 0, start = run.address; each < run.count; each++, start += run.stride) {
                const std::size_t first = (start - window_.start) / 8;
                const Words words = window.subspan(first, run.usable_bytes / 8);
                const BlockId id = vertex_at(start, run);
                const Pointers own = take_pointers(all, first, first + words.size());
                const Pointers own_near = take_pointers(near, first, first + words.size());
                if (id == kNoBlock && (is_first_ ? own : own_near).empty()) continue;
                Source source = meet(start, id, run, words, own, first);
                for (const Pointer pointer : own_near) link(source, pointer, pointer.word - first);
                if (id != kNoBlock) note_contents(id, finder_.sum_of(first, first + words.size()));
            }
        }
        links_.has_unread_blocks |= is_unread;
        runs_.clear();
    }

    void scan_large(const Run& run) {
        const std::uint64_t unread_bytes = reader_.unread_bytes();
        const std::uint64_t rest = run.address + WordReader::kMaxBytes;
        const Words head = reader_.read({run.address, rest});
        const Pointers pointers = finder_.find(head);
        Source source = meet(run.address, vertex_at(run.address, run), run, head, pointers, 0);
        for (const Pointer pointer : keep_near_sample(pointers)) link(source, pointer, pointer.word);
        std::uint64_t sum = sum_of(head);
        std::uint64_t last_word = head.back();
        reader_.for_each_window({rest, run.address + run.usable_bytes}, [&](std::uint64_t address, Words words) {
            if (words.empty()) return;
            pass_.report("reading a large block", address - run.address, run.usable_bytes);
            sum += sum_of(words);
            for (const Pointer pointer : keep_near_sample(finder_.find(words, std::exchange(last_word, words.back()))))
                link(source, pointer, SIZE_MAX);
        });
        if (source.id != kNoBlock) note_contents(source.id, sum);
        links_.has_unread_blocks |= reader_.unread_bytes() != unread_bytes;
    }

    Source meet(std::uint64_t start, BlockId id, const Run& run, Words words, Pointers pointers, std::size_t first) {
        const Typer::Answer answer = typer_.type_of(words, blocks_.sizes()[run.size]);
        Source source{start, {answer.group}, answer.references, id, run.size};
        for (const Pointer pointer : pointers) {
            if (pointer.form == Pointer::Form::Plain) source.shape.add_pointer(pointer.word - first);
            if (pointer.word - first >= Shape::kWords) break;
        }
        if (id != kNoBlock) {
            Vertex& vertex = graph_.vertices[id];
            vertex.group = answer.group;
            vertex.is_collectable = answer.references.is_collectable;
            vertex.is_seen = true;
            links_.shapes[id] = source.shape;
            if (is_first_ && blocks_.size(id).weight > 1) keep_pointers(id, pointers, first);
        } else if (is_first_) {
            connect_if_rare(source, source.shape.bits());
        }
        return source;
    }

    void keep_pointers(BlockId id, Pointers pointers, std::size_t first) {
        constexpr std::size_t kMaxPointers = Shape::kWords + 8;
        for (const Pointer pointer : pointers.first(std::min(pointers.size(), kMaxPointers)))
            links_.pointers.push_back({.address = blocks_.without_tag(pointer.value),
                                       .source = id,
                                       .word = Shape::place_of(pointer.word - first)});
    }

    /// The rarer its `kind`, the longer a block still becomes a connector when those run short.
    void connect_if_rare(Source& source, std::uint64_t kind) {
        std::uint16_t& met = met_of_kind_[raw(key_of(kOtherKey, kind)) % met_of_kind_.size()];
        if (source.is_connector || met == kConnectorsOfKind ||
            connectors_.size() >= kConnectorsOfKind + blocks_.count() / (met < 8 ? 2 : 4))
            return;
        met++;
        source.is_connector = true;
        connectors_.push_back({source.start, source.size});
    }

    void note_contents(BlockId id, std::uint64_t sum) const {
        if (graph_.checksums.empty()) return;
        const bool differs = std::exchange(graph_.checksums[id], checksum_of(sum)) != checksum_of(sum);
        graph_.vertices[id].is_changed |= differs && !is_first_ && id < links_.first_connector;
    }

    void link(Source& source, Pointer pointer, std::size_t word) {
        const std::uint64_t address = blocks_.without_tag(pointer.value);
        const BlockId target = blocks_.find(address);
        if (target == kNoBlock || target == source.id || source.references.is_weak(word)) return;
        const auto edge = graph_.edge_to(blocks_, target, pointer);
        if (!edge || (source.id != kNoBlock && graph_.vertices[source.id].is_table)) return;
        const std::uint64_t pair = raw(key_of(Key{edge->bits}, source.shape.bits())) >> 16U;
        if (links_to_[target] < kLinksOfAnyShape) {
            links_to_[target]++;
        } else if (linked_shapes_.has(pair)) {
            graph_.vertices[target].has_unlisted_source = true;
            return;
        } else {
            linked_shapes_.add(pair);
        }
        const BlockSize& size = blocks_.size(target);
        const bool is_to_few = is_first_ ? size.weight == 1 : target >= links_.first_connector;
        if (source.id == kNoBlock && is_to_few)
            connect_if_rare(source, field_of(source.shape, Shape::place_of(word), size.group));
        const std::uint64_t target_word = std::min((address - blocks_.start(target)) / 8, Link::kMaxTargetWord);
        links_.links.push_back({source.start / 8, Shape::place_of(word), target_word, source.shape, *edge});
    }

    const Pass& pass_;
    Inventory& inventory_;
    BlockIndex& blocks_;
    Graph& graph_;
    SampleLinks& links_;
    bool is_first_;
    TypeNames names_;
    Typer typer_{names_};
    WordReader reader_{pass_.memory};
    PointerFinder finder_{blocks_};
    BlockFilter filter_;
    FlatArray<std::uint8_t> links_to_;
    NumberFilter linked_shapes_;
    FlatArray<Block> connectors_;
    std::size_t next_pointer_ = 0;
    std::vector<std::uint16_t> met_of_kind_ = std::vector<std::uint16_t>(1 << 18);
    std::map<std::tuple<std::uint32_t, std::uint64_t, std::uint64_t>, std::uint32_t> sizes_;
    std::array<std::uint32_t, 512> recent_sizes_{};
    AddressRange window_;
    std::vector<Run> runs_;  // in the window
    std::vector<Pointer> near_;
};

}  // namespace

void scan_sample(const Pass& pass, const Layouts& layouts, Inventory& inventory, Graph& graph, SampleLinks& links,
                 Inventory& latest) {
    SampleScanner(pass, inventory, graph, links).run(layouts, latest);
}

}  // namespace heaptap::census
