#include "heap/census/holders.h"

#include <fmt/format.h>

#include "base/units.h"
#include "heap/census/changes.h"
#include "heap/census/entrances.h"
#include "heap/census/left_out.h"
#include "heap/census/stand_ins.h"

namespace heaptap::census {
namespace {

// A third and a fourth reading follow if much of the heap is reachable only from unsettled blocks, or if many pointers
// moved and the lost blocks differ from those of the previous reading or look.
constexpr int kMaxReadings = 4;
constexpr std::uint64_t kNotableBytes = 256 << 10;

}  // namespace

HolderSearch::HolderSearch(const Pass& pass, Inventory& inventory, Graph& graph, HolderHistory& history)
    : pass_(pass), inventory_(inventory), graph_(graph), history_(history), readings_(pass.budget) {}

void HolderSearch::read_roots(const AddressSpace& space) {
    space_ = &space;
    readings_.read(pass_, inventory_.blocks, inventory_.unreadable, space);
}

void HolderSearch::mark() {
    roots_.reset();
    roots_ = readings_.resolve(pass_, inventory_.blocks, graph_, history_.guessed_variables);
    Marker marker(pass_, inventory_.blocks, graph_, *roots_, tree_.emplace(inventory_.groups));
    marker.mark_held(history_.paths);
    cut_off_bytes_ = marker.mark_unsettled();
    marker.mark_lost();
    tree_->add_up(pass_.memory, inventory_, graph_);
}

// A held block seems lost only if its pointer evaded the scan in every reading. That is plausible, and worth another
// reading, if many pointers moved relative to the number of lost blocks, unless the same blocks were lost before.
void HolderSearch::mark_while_changing(const OpenMemory& open_memory, const Layouts& layouts) {
    for (int readings = 2;; readings++) {
        const std::shared_ptr<MemoryReader> memory = open_memory();
        const Pass again{*memory, pass_.request, pass_.budget, pass_.software};
        const Changes changes = read_changes(again, layouts, inventory_, graph_);
        const std::uint64_t moved =
            changes.moved_pointers + readings_.read(again, inventory_.blocks, changes.unreadable, changes.space);
        mark();
        const std::uint64_t lost = unpointed().blocks;
        const std::uint64_t checksum = lost_checksum();
        const bool is_new = std::exchange(history_.lost_checksum, checksum) != checksum;
        const bool is_lost_in_doubt = is_new && lost != 0 && 2 * moved >= lost;
        const bool is_much_cut_off = cut_off_bytes_ > inventory_.used_bytes() / 20;
        if (readings == kMaxReadings || !(is_lost_in_doubt || is_much_cut_off)) return;
    }
}

void HolderSearch::mark_sample(const OpenMemory& open_memory, const Layouts& layouts, const AddressSpace& space) {
    SampleLinks links(pass_.budget);
    space_ = &space;
    for (int reading = 0; reading < 2; reading++) {
        const std::shared_ptr<MemoryReader> memory = open_memory();
        const Pass again{*memory, pass_.request, pass_.budget, pass_.software, true};
        Inventory latest(pass_.budget);
        scan_sample(again, layouts, inventory_, graph_, links, latest);
        if (reading == 0 || memory->is_live())
            readings_.read(again, inventory_.blocks, latest.unreadable, map_address_space(again, latest));
    }
    if (pass_.request.depth == Depth::Types) return;
    has_unread_blocks_ = links.has_unread_blocks;
    add_sample_edges(pass_, inventory_.blocks, links, graph_);
    mark();
    if (add_entrances(pass_, readings_, *roots_, *tree_, links, inventory_.blocks, graph_)) mark();
}

Amount HolderSearch::unpointed() const {
    Amount amount;
    for (NodeId id = kFirstNode; id < tree_->size(); id++) {
        if ((*tree_)[id].is_lost) amount += (*tree_)[id].own;
    }
    return amount;
}

std::uint64_t HolderSearch::lost_checksum() const {
    std::uint64_t sum = 0;
    for (BlockId id = 0; id < inventory_.blocks.count(); id++) {
        if ((*tree_)[graph_.vertices[id].node].is_lost) sum += raw(key_of(kOtherKey, inventory_.blocks.start(id)));
    }
    return sum;
}

// Unread parts of a lost block do not matter: any block that only they point to is lost too.
Hidden HolderSearch::hidden() const {
    if (readings_.hidden() != Hidden::Nothing) return readings_.hidden();
    bool has_unread_blocks = has_unread_blocks_;
    for (NodeId id = kUnsettled; id < tree_->size(); id++)
        has_unread_blocks |= (*tree_)[id].has_unread_blocks && !(*tree_)[id].is_lost;
    if (has_unread_blocks) return pass_.memory.is_live() ? Hidden::InSwap : Hidden::LeftOutOfCore;
    const bool is_left_out = !pass_.memory.is_live() && lacks_used_mapping(pass_, inventory_, *space_, graph_, *tree_);
    return is_left_out ? Hidden::LeftOutOfCore : Hidden::Nothing;
}

// Remembers a path from a doubtful root only if the previous look remembered it too.
void HolderSearch::remember_paths() {
    Paths paths;
    for (NodeId id = kFirstNode; id < tree_->size(); id++) {
        const Node& node = (*tree_)[id];
        if (node.is_lost || node.vertices == 0) continue;
        if (node.rank <= Rank::Library || blocks_on(history_.paths, node.key) != 0)
            paths.emplace_back(node.key, node.vertices);
    }
    std::ranges::sort(paths);
    history_.paths = std::move(paths);
}

void HolderSearch::add_findings(Result& result) {
    const Amount lost = unpointed();
    const Hidden why_hidden = lost.blocks == 0 ? Hidden::Nothing : hidden();
    result.depth = Depth::Graph;
    result.unsettled = (*tree_)[kUnsettled].own;
    add_block_findings(pass_, {inventory_, graph_, *roots_, *tree_, why_hidden}, history_.keys, result);
    remember_paths();

    const auto words = [](Amount amount) { return format_bytes(static_cast<double>(amount.bytes)); };
    const bool is_much_unsettled = result.unsettled.bytes > std::max(kNotableBytes, inventory_.used_bytes() / 100);
    if (is_much_unsettled) {
        result.caveats.push_back(
            fmt::format("{} of blocks changed too quickly to tell who holds them.", words(result.unsettled)));
    }
    if (why_hidden != Hidden::Nothing) {
        result.caveats.push_back(
            fmt::format("No pointer was found to {}, but {} may hold some, so leaks cannot be told.", words(lost),
                        hiding_place(why_hidden)));
    } else if (!is_much_unsettled || result.unsettled.bytes < lost.bytes) {
        result.unreachable = lost;
    }
}

}  // namespace heaptap::census
