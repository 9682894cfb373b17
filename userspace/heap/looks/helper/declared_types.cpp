#include "heap/looks/helper/declared_types.h"

#include <algorithm>

namespace heaptap::looks {
namespace {

void rename_path(const DeclaredTypes& types, const std::vector<census::Holder>& holders, census::Finding& finding) {
    std::optional<std::uint32_t> index = finding.holder;
    for (auto step = finding.path.rbegin(); index && step != finding.path.rend(); ++step) {
        if (holders[*index].name != *step) break;
        if (const auto type = types.find(*index); type != types.end()) {
            *step = BlockName::of_type(type->second);
            if (index == finding.holder) finding.elements = {*step, finding.elements.blocks};
        }
        index = holders[*index].parent;
    }
}

void move_blocks(std::vector<census::Group>& groups, const BlockName& from, const BlockName& to,
                 census::Amount wanted) {
    const auto sized = std::ranges::find(groups, from, &census::Group::name);
    if (sized == groups.end()) return;
    const census::Amount moved{std::min(wanted.blocks, sized->amount.blocks),
                               std::min(wanted.bytes, sized->amount.bytes)};
    const std::uint32_t heap = sized->heap;
    sized->amount = {sized->amount.blocks - moved.blocks, sized->amount.bytes - moved.bytes};
    const Bytes pinned = sized->amount.bytes < moved.bytes / 10 ? std::exchange(sized->pinned_bytes, 0) : 0;
    auto typed = std::ranges::find(groups, to, &census::Group::name);
    if (typed == groups.end()) typed = groups.insert(typed, {.heap = heap, .name = to});
    typed->amount += moved;
    typed->pinned_bytes += pinned;
}

}  // namespace

void apply_declared_types(const DeclaredTypes& types, census::Result& result) {
    for (census::Finding& finding : result.findings) rename_path(types, result.holders, finding);
    for (const auto& [index, type] : types) {
        census::Holder& holder = result.holders[index];
        const BlockName before = std::exchange(holder.name, BlockName::of_type(type));
        holder.of_main_class = {};
        move_blocks(result.groups, before, holder.name, holder.own);
    }
    std::erase_if(result.groups, [](const census::Group& group) { return group.amount.bytes == 0; });
    std::ranges::stable_sort(result.groups, std::greater(),
                             [](const census::Group& group) { return group.amount.bytes; });
}

}  // namespace heaptap::looks
