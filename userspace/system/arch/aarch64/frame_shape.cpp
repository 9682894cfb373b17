#include "system/arch/frame_shape.h"

namespace heaptap {

void FrameShape::pass(const Instruction& instruction) {
    const auto writes = [&](Register name) { return (instruction.written & bit_of(name)) != 0; };
    for (const auto& store : instruction.stores) {
        if (!store || !sp_depth_) continue;
        const std::int64_t place = store->offset - *sp_depth_;
        if (store->name == kFramePointer && saved_bp_ == RULE_BP_UNCHANGED) saved_bp_ = place;
        if (store->name == kLinkRegister && saved_return_ == RULE_RETURN_IN_LINK) saved_return_ = place;
    }
    const std::optional<std::int64_t> copied = depth_after(instruction);
    const bool restores = instruction.stack == Instruction::Stack::Pop;
    if (writes(kStackPointer)) sp_depth_ = copied;
    if (writes(kFramePointer)) {
        bp_depth_ = instruction.copy ? copied : std::nullopt;
        if (saved_bp_ == RULE_BP_UNCHANGED) saved_bp_ = RULE_BP_LOST;
        // Only a load paired with the link register restores the frame pointer. Any other may be of a spilled value.
        if (restores && writes(kLinkRegister) && saved_bp_ != RULE_BP_LOST) saved_bp_ = RULE_BP_UNCHANGED;
    }
    if (writes(kLinkRegister) && saved_return_ == RULE_RETURN_IN_LINK) saved_return_.reset();
    // The saved copies stay valid until the frame is popped.
    if (sp_depth_ == 0 && saved_return_) {
        saved_return_ = RULE_RETURN_IN_LINK;
        if (saved_bp_ != RULE_BP_LOST) saved_bp_ = RULE_BP_UNCHANGED;
    }
}

std::optional<unwind_rule> FrameShape::rule() const {
    const std::optional<std::int64_t> depth = sp_depth_ ? sp_depth_ : bp_depth_;
    if (!depth || *depth < 0 || !saved_return_) return std::nullopt;
    const unwind_rule rule = pack_rule(sp_depth_ ? RULE_SP : RULE_BP, *depth, saved_bp_, *saved_return_);
    return rule != RULE_UNSUPPORTED ? std::optional(rule) : std::nullopt;
}

// The new depth of the stack pointer if the instruction moves it, or else of the register that it copies to.
std::optional<std::int64_t> FrameShape::depth_after(const Instruction& instruction) const {
    if (instruction.stack_growth) return sp_depth_ ? std::optional(*sp_depth_ + *instruction.stack_growth) : sp_depth_;
    const auto& copy = instruction.copy;
    if (!copy || (copy->from != kStackPointer && copy->from != kFramePointer)) return std::nullopt;
    const std::optional<std::int64_t> from = copy->from == kStackPointer ? sp_depth_ : bp_depth_;
    return from ? std::optional(*from - copy->added) : from;
}

}  // namespace heaptap
