#include "trace/ledger/stack_table.h"

namespace heaptap {
namespace {

std::size_t content_hash(const RawStack& stack) {
    const std::string_view bytes(reinterpret_cast<const char*>(stack.frames.data()),
                                 stack.frames.size() * sizeof(RawFrame));
    return std::hash<std::string_view>{}(bytes) + stack.end;
}

}  // namespace

std::string_view stack_end_name(stack_end end) {
    switch (end) {
        case STACK_ROOT:
            return "root";
        case STACK_DEPTH_LIMIT:
            return "depth_limit";
        case STACK_NO_UNWIND_DATA:
            return "no_unwind_data";
        case STACK_UNSUPPORTED_RULE:
            return "unsupported_rule";
        case STACK_UNREADABLE:
            return "unreadable_stack";
        case STACK_UNKNOWN_CODE:
            return "unknown_code";
        case STACK_CORRUPT:
            return "corrupt_stack";
        case STACK_BAD_INTERPRETER:
            return "corrupt_interpreter";
        default:
            return "lost";
    }
}

void StackTable::define(StackId id, RawStack stack) {
    const std::size_t hash = content_hash(stack);
    if (const auto same = by_content_.find(hash); same != by_content_.end() && !by_id_.contains(id)) {
        by_id_.emplace(id, same->second);
        return;
    }
    const SiteId site = site_of(id);
    if (site == kStackless) return;
    by_content_.emplace(hash, site);
    stacks_[raw(site)] = std::move(stack);
}

SiteId StackTable::site_of(StackId id) {
    if (const auto known = by_id_.find(id); known != by_id_.end()) return known->second;
    if (raw(id) == NO_STACK || stacks_.size() > limit_ || frozen_) return kStackless;
    const auto site = static_cast<SiteId>(stacks_.size());
    stacks_.emplace_back();
    by_id_.emplace(id, site);
    return site;
}

SiteId StackTable::site_of(RawStack stack) {
    const StackId passing{STACK_ID_SINGLE_USE};
    define(passing, std::move(stack));
    const SiteId site = site_of(passing);
    release(passing);
    return site;
}

void StackTable::forget_ids() {
    by_id_ = {};
    by_content_ = {};
}

void StackTable::release(StackId id) {
    if ((raw(id) & STACK_ID_SINGLE_USE) != 0) by_id_.erase(id);
}

}  // namespace heaptap
