#include "heap/census/findings.h"

#include <fmt/format.h>

#include <cmath>
#include <cstring>
#include <numeric>

#include "heap/census/types.h"

namespace heaptap::census {
namespace {

constexpr std::uint64_t kFanOut = 32;  // this many blocks per incoming pointer make a container
constexpr std::uint64_t kLargeFinding = 256 << 10;

class FindingCutter {
  public:
    FindingCutter(const Pass& pass, const MarkedHeap& heap, Result& result)
        : pass_(pass),
          heap_(heap),
          blocks_(heap.inventory.blocks),
          groups_(heap.inventory.groups),
          tree_(heap.tree),
          result_(result),
          facts_(tree_.size()) {}

    void run(FindingKeys& keys) {
        add_cuts(keys.cuts);
        divide(keys.cuts);
        if (follow_containers(keys)) divide(keys.cuts);
        std::vector<NodeId> heads;
        for (NodeId id = kFirstNode; id < tree_.size(); id++) {
            if (facts_[id].head == id && facts_[id].kept.blocks != 0) heads.push_back(id);
        }
        std::ranges::stable_sort(heads, std::greater(), [&](NodeId id) { return facts_[id].kept.bytes; });
        for (const NodeId head : heads) facts_[head].key = keys.key_of_head(tree_[head].key);
        remember_containers(heads, keys);
        add_holders();
        for (const NodeId head : heads)
            result_.findings.push_back(finding_at(head, result_.findings.size() < kMaxFindings));
        place_witnesses();
    }

  private:
    struct Facts {
        NodeId head = kUnreached;      // the head of the node's finding
        NodeId heaviest = kUnreached;  // the largest child in the same finding
        Amount kept;                   // the part of the node's total that is in the same finding
        Key key{};                     // for a head: the key of its finding
        std::uint64_t shared_bytes = 0;
        std::uint64_t runtime_bytes = 0;
        std::uint64_t untouched_bytes = 0;
        double variance = 0;
        std::optional<std::uint32_t> holder;  // the node's entry in Result::holders, or its nearest ancestor's
    };

    /// Large blocks of all sizes share a node, so that an array keeps its place as it grows.
    [[nodiscard]] BlockName name_of(const Node& node) const {
        const GroupFacts& group = groups_[node.group];
        return node.has_other_groups && !group.name.is_type() ? BlockName{BlockName::By::SeveralSizes} : group.name;
    }

    /// Cuts a root where a few blocks lead to two or more large containers. Cuts are permanent, to keep keys stable.
    void add_cuts(std::set<Key>& cuts) const {
        const std::uint64_t large = std::max(kLargeFinding, tree_[kUnreached].total.bytes / 50);
        // A container has many similar blocks per owner. A field of a record may have as many, but of different groups.
        std::vector<std::uint64_t> most_alike(tree_.size());
        for (NodeId id = tree_.size() - 1; id >= kFirstNode; id--) {
            most_alike[id] = std::max(most_alike[id], tree_[id].own.blocks);
            most_alike[tree_[id].parent] = std::max(most_alike[tree_[id].parent], most_alike[id]);
        }
        std::map<NodeId, std::vector<NodeId>> containers;
        for (NodeId id = kFirstNode; id < tree_.size(); id++) {
            const Node& node = tree_[id];
            if (node.parent == kUnreached || node.is_lost || node.total.bytes < large) continue;
            const bool has_type = groups_[node.group].name.is_type();
            const bool is_container = has_type || node.own.blocks * kFanOut <= node.total.blocks ||
                                      node.entries * kFanOut <= node.total.blocks;
            const std::uint64_t owners = tree_[node.parent].own.blocks;
            const bool is_part_of_records =
                owners >= kFanOut && 2 * node.first_entries >= owners && 2 * most_alike[id] < owners * kFanOut;
            if (is_container && !is_part_of_records && owners * kFanOut <= node.total.blocks) {
                containers[node.parent].push_back(id);
            }
        }
        for (const auto& [parent, children] : containers) {
            if (children.size() < 2 || cuts.size() >= FindingKeys::kMaxRemembered || are_branches(parent, children))
                continue;
            for (const NodeId child : children) cuts.insert(tree_[child].key);
        }
    }

    /// Whether each child has many blocks of the parent's size below it, as in a tree whose nodes vary in size.
    [[nodiscard]] bool are_branches(NodeId parent, const std::vector<NodeId>& children) const {
        const GroupId group = tree_[parent].group;
        if (tree_[parent].vertices == 0 || groups_[group].name.is_type()) return false;
        std::vector<std::uint64_t> alike(tree_.size());
        for (NodeId id = tree_.size() - 1; id > parent; id--) {
            const Node& node = tree_[id];
            if (node.group == group) alike[id] += node.has_other_groups ? node.of_group.blocks : node.own.blocks;
            alike[node.parent] += alike[id];
        }
        return std::ranges::all_of(children, [&](NodeId id) { return alike[id] * kFanOut >= tree_[id].total.blocks; });
    }

    /// Finds a moved container: the highest node that has most of its samples and little else, or kUnreached.
    [[nodiscard]] NodeId heir_of(const FindingKeys::Container& container) const {
        std::map<NodeId, std::size_t> votes;
        for (const std::uint64_t address : container.samples) {
            const BlockId block = blocks_.find(address);
            if (block == kNoBlock || blocks_.start(block) != address) continue;
            for (NodeId id = heap_.graph.vertices[block].node; id >= kFirstNode; id = tree_[id].parent) {
                votes[id]++;
                if (facts_[id].head == id) break;
            }
        }
        // From the top down, since a parent comes before its children.
        NodeId heir = kUnreached;
        for (const auto& [id, count] : votes) {
            const std::uint64_t bytes = facts_[id].kept.bytes;
            if (2 * count <= container.samples.size() || tree_[id].is_lost || bytes < container.bytes / 2) continue;
            if (heir == kUnreached || facts_[heir].kept.bytes - bytes > container.bytes / 4) heir = id;
            if (bytes <= container.bytes + container.bytes / 4) break;
        }
        return facts_[heir].kept.bytes <= 4 * container.bytes ? heir : kUnreached;
    }

    /// Keeps a container that has moved to another path as a finding, under its old key. Returns whether any moved.
    bool follow_containers(FindingKeys& keys) const {
        std::set<NodeId> heirs;
        for (const FindingKeys::Container& container : keys.containers) {
            const std::uint64_t half = container.bytes / 2;
            const NodeId heir = facts_[tree_.find(container.head)].kept.bytes < half ? heir_of(container) : kUnreached;
            if (heir == kUnreached || keys.cuts.size() >= FindingKeys::kMaxRemembered) continue;
            const auto before = std::ranges::find(keys.containers, tree_[heir].key, &FindingKeys::Container::head);
            if (before != keys.containers.end() && before->bytes >= half) continue;
            if (!heirs.insert(heir).second) continue;  // a larger container has already claimed this node
            keys.cuts.insert(tree_[heir].key);
            keys.swap(container.head, tree_[heir].key);
        }
        return !heirs.empty();
    }

    void remember_containers(std::span<const NodeId> heads, FindingKeys& keys) const {
        keys.containers.clear();
        for (const NodeId head : heads) {
            if (facts_[head].kept.bytes < kLargeFinding || keys.containers.size() == kMaxFindings) break;
            // The collector's objects are divided by class, not by container.
            if (tree_[head].is_lost || root_of(head).value().place == Root::Place::Collector) continue;
            keys.containers.push_back({tree_[head].key, facts_[head].kept.bytes});
            for (const BlockId block : samples_of(fullest_below(head))) {
                keys.containers.back().samples.push_back(blocks_.start(block));
            }
        }
    }

    [[nodiscard]] std::span<const BlockId> samples_of(NodeId id) const {
        return std::span(tree_[id].samples).first(std::min<std::size_t>(kMaxPeeks, tree_[id].vertices));
    }

    /// The node with the most bytes of its own, on the heaviest path down from `first`.
    [[nodiscard]] NodeId fullest_below(NodeId first) const {
        NodeId most = first;
        for (NodeId id = first; id != kUnreached; id = facts_[id].heaviest) {
            if (tree_[id].own.bytes > tree_[most].own.bytes) most = id;
        }
        return most;
    }

    void divide(const std::set<Key>& cuts) {
        std::ranges::fill(facts_, Facts());
        for (NodeId id = kFirstNode; id < tree_.size(); id++) {
            const Node& node = tree_[id];
            facts_[id].head = node.parent == kUnreached || cuts.contains(node.key) ? id : facts_[node.parent].head;
        }
        for (NodeId id = tree_.size() - 1; id >= kFirstNode; id--) {
            Facts& facts = facts_[id];
            facts.kept += tree_[id].own;
            facts.shared_bytes += tree_[id].shared_bytes;
            facts.runtime_bytes += tree_[id].runtime_bytes;
            facts.untouched_bytes += tree_[id].untouched_bytes;
            facts.variance += tree_[id].variance;
            if (facts.head == id) continue;
            facts_[tree_[id].parent].variance += facts.variance;
            Facts& parent = facts_[tree_[id].parent];
            parent.kept += facts.kept;
            parent.shared_bytes += facts.shared_bytes;
            parent.runtime_bytes += facts.runtime_bytes;
            parent.untouched_bytes += facts.untouched_bytes;
            if (facts.kept.bytes > facts_[parent.heaviest].kept.bytes) parent.heaviest = id;
        }
    }

    /// `below` is the root's child, whose pointer gives the root's address; or the root's own node.
    [[nodiscard]] std::optional<Root> root_of(NodeId below) const {
        const Node& node = tree_[below];
        const auto set = node.root ? node.root : tree_[node.top].root;
        if (!set) return std::nullopt;
        Root root = heap_.roots.sets[*set].root;
        root.address += 8ULL * node.word_index;
        if (root.place <= Root::Place::ThreadLocal) root.module_offset += 8ULL * node.word_index;
        return root;
    }

    [[nodiscard]] std::string first_bytes(BlockId block, std::uint64_t most) const {
        std::string bytes(std::min(most, blocks_.size(block).usable), '\0');
        pass_.memory.read_resident(blocks_.start(block), std::as_writable_bytes(std::span(bytes)));
        return bytes;
    }

    [[nodiscard]] std::optional<std::uint64_t> offset_in_parent(const Node& node) const {
        constexpr std::uint64_t kMaxSearchedBytes = 1 << 14;
        if (node.first_source == kNoBlock) return std::nullopt;
        const std::string bytes = first_bytes(node.first_source, kMaxSearchedBytes);
        for (std::size_t at = 0; at + 8 <= bytes.size(); at += 8) {
            std::uint64_t word = 0;
            std::memcpy(&word, &bytes[at], sizeof word);
            if (blocks_.without_tag(word) - blocks_.start(node.first_block) < blocks_.size(node.first_block).usable)
                return at;
        }
        return std::nullopt;
    }

    void add_holders() {
        std::vector<NodeId> ids(tree_.size() - kFirstNode);
        std::iota(ids.begin(), ids.end(), kFirstNode);
        std::erase_if(ids, [&](NodeId id) { return tree_[id].total.blocks == 0; });
        // Stable, so that a parent stays before a child with as many bytes.
        std::ranges::stable_sort(ids, std::greater(), [&](NodeId id) { return tree_[id].total.bytes; });
        ids.resize(std::min(ids.size(), kMaxHolders));
        for (const NodeId id : ids) {
            const Node& node = tree_[id];
            const bool is_root = node.parent == kUnreached && !node.is_lost;
            facts_[id].holder = result_.holders.size();
            result_.holders.push_back({.key = node.key,
                                       .parent = facts_[node.parent].holder,
                                       .root = is_root ? root_of(std::max(id, facts_[id].heaviest)) : std::nullopt,
                                       .name = is_root ? BlockName() : name_of(node),
                                       .total = node.total,
                                       .finding = facts_[facts_[id].head].key,
                                       .offset = offset_in_parent(node),
                                       .main_class = node.has_other_groups ? groups_[node.group].name : BlockName(),
                                       .of_main_class = node.of_group});
        }
        for (NodeId id = kFirstNode; id < tree_.size(); id++) {
            if (!facts_[id].holder) facts_[id].holder = facts_[tree_[id].parent].holder;
            if (facts_[id].holder) result_.holders[*facts_[id].holder].own += tree_[id].own;
        }
    }

    /// The node of a container's elements: the first on the heaviest path that has many blocks, preferably typed.
    [[nodiscard]] NodeId main_node(NodeId head) const {
        if (tree_[head].is_lost) return head;
        std::vector<NodeId> path;
        for (NodeId id = head; id != kUnreached; id = facts_[id].heaviest) {
            if (!path.empty() && facts_[id].kept.bytes < facts_[path.back()].kept.bytes / 4) break;
            if (tree_[id].own.blocks != 0) path.push_back(id);
        }
        std::uint64_t most = 0;
        for (const NodeId id : path) most = std::max(most, tree_[id].own.blocks);
        if (most < kFanOut) return std::ranges::max(path, {}, [&](NodeId id) { return tree_[id].own.bytes; });
        std::erase_if(path, [&](NodeId id) { return tree_[id].own.blocks < most / 8; });
        const auto typed =
            std::ranges::find_if(path, [&](NodeId id) { return groups_[tree_[id].group].name.is_type(); });
        return typed != path.end() ? *typed : path.front();
    }

    /// An object is mostly pointers, so all peeks but one go to the fullest node below `main`, if there is one.
    void peek_below(NodeId main, Finding& finding) const {
        const NodeId most = fullest_below(main);
        if (most == main) return;
        finding.peeks.resize(1);
        for (const BlockId block :
             std::span(tree_[most].samples).first(std::min<std::size_t>(kMaxPeeks - 1, tree_[most].vertices))) {
            finding.peeks.push_back(first_bytes(block, kMaxPeekBytes));
        }
    }

    void describe_contents(NodeId main, Finding& finding) const {
        std::set<Contents> seen;
        for (const BlockId block : samples_of(main)) {
            std::string bytes = first_bytes(block, kMaxPeekBytes);
            seen.insert(contents_of(bytes, blocks_));
            if (pass_.request.peek) finding.peeks.push_back(std::move(bytes));
        }
        if (pass_.request.peek) peek_below(main, finding);
        if (!finding.elements.name.is_type() && seen.size() == 1) finding.elements.contents = *seen.begin();
    }

    [[nodiscard]] Finding finding_at(NodeId head, bool is_shown) const {
        constexpr std::uint64_t kManyBlocks = 1000;
        const Facts& facts = facts_[head];
        const NodeId main = main_node(head);
        Finding finding{.key = facts.key,
                        .kind = 2 * facts.runtime_bytes > facts.kept.bytes ? MemoryKind::Runtime : MemoryKind::Held,
                        .bytes = facts.kept.bytes,
                        .count = facts.kept.blocks,
                        .elements = {name_of(tree_[main]), tree_[main].own.blocks},
                        .retained_bytes = facts.kept.bytes - facts.shared_bytes,
                        .holder = facts_[main].holder};
        finding.charge.bytes = facts.kept.bytes - facts.untouched_bytes;
        if (facts.variance > 0) finding.bytes_error = static_cast<std::uint64_t>(1.96 * std::sqrt(facts.variance));
        if (is_shown) describe_contents(main, finding);
        if (tree_[head].is_lost) {
            finding.hidden = heap_.hidden;
            finding.kind = heap_.hidden == Hidden::Nothing ? MemoryKind::Unreachable : MemoryKind::Held;
            finding.is_doubtful = finding.kind == MemoryKind::Unreachable && pass_.memory.is_live() &&
                                  2 * tree_[head].doubtful_blocks > facts.kept.blocks;
            return finding;
        }
        if (root_of(tree_[head].top).value().place == Root::Place::Unsampled) {
            finding.hidden = Hidden::OutsideSample;
            return finding;
        }
        finding.root = root_of(tree_[head].top);
        for (NodeId id = main; tree_[id].parent != kUnreached; id = tree_[id].parent) {
            const Node& node = tree_[id];
            finding.path.insert(finding.path.begin(), name_of(node));
            finding.root = root_of(id);
            finding.is_doubtful |= node.is_weak && node.entries == 1 && node.total.blocks >= kManyBlocks;
        }
        finding.other_roots = other_roots(main);
        return finding;
    }

    /// Other roots with about as many pointers into the path as its own root: they share the container, or index it.
    [[nodiscard]] std::vector<Root> other_roots(NodeId main) const {
        std::vector<Root> roots;
        std::set<NodeId> tops;
        for (NodeId id = main; id != kUnreached; id = tree_[id].parent) {
            for (const Rival& rival : tree_[id].rivals) {
                const bool matters = rival.pointers != 0 && 4ULL * rival.pointers >= tree_[id].first_entries;
                if (!matters || roots.size() == kMaxOtherRoots || !tops.insert(rival.top).second) continue;
                NodeId below = rival.source;
                while (tree_[below].depth > 1) below = tree_[below].parent;
                roots.push_back(root_of(below).value());
            }
        }
        return roots;
    }

    void place_witnesses() {
        for (Location& witness : result_.witnesses) {
            const BlockId block = witness.group ? blocks_.find(witness.block_address) : kNoBlock;
            const NodeId id = block == kNoBlock ? kUnreached : heap_.graph.vertices[block].node;
            if (id < kFirstNode || facts_[facts_[id].head].kept.blocks == 0) continue;
            witness.finding = facts_[facts_[id].head].key;
            if (facts_[id].holder) witness.holder = result_.holders[*facts_[id].holder].key;
        }
    }

    const Pass& pass_;
    const MarkedHeap& heap_;
    const BlockIndex& blocks_;
    const GroupTable& groups_;
    const HolderTree& tree_;
    Result& result_;
    std::vector<Facts> facts_;
};

}  // namespace

Key FindingKeys::key_of_head(Key head) const {
    const auto other = swapped.find(head);
    return other == swapped.end() ? head : other->second;
}

void FindingKeys::swap(Key head, Key other) {
    if (swapped.size() >= kMaxRemembered) return;
    std::swap(swapped.try_emplace(head, head).first->second, swapped.try_emplace(other, other).first->second);
}

void add_block_findings(const Pass& pass, const MarkedHeap& heap, FindingKeys& keys, Result& result) {
    FindingCutter(pass, heap, result).run(keys);
}

}  // namespace heaptap::census
