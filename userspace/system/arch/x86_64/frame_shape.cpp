#include "system/arch/frame_shape.h"

namespace heaptap {

void FrameShape::pass(const Instruction& instruction) {
    const std::optional<std::int64_t> before = sp_depth_;
    if ((instruction.written & bit_of(Register::Rsp)) != 0 && instruction.flow != Instruction::Flow::Call) {
        sp_depth_ = depth_after(instruction);
    }
    if (instruction.stores[0] && instruction.stores[0]->name == Register::Rbp && saved_bp_ == RULE_BP_UNCHANGED) {
        const bool fits = sp_depth_ && *sp_depth_ > 0;
        saved_bp_ = fits ? -*sp_depth_ : std::int64_t{RULE_BP_LOST};
    }
    if ((instruction.written & bit_of(Register::Rbp)) == 0) return;
    const bool restores = saved_bp_ != RULE_BP_LOST && sp_depth_ && *sp_depth_ + 8 == -saved_bp_;
    const bool sets_frame_pointer = instruction.copy && instruction.copy->from == Register::Rsp && before == 16;
    bp_depth_ = sets_frame_pointer && instruction.copy->added == 0 ? before : std::nullopt;
    if (saved_bp_ == RULE_BP_UNCHANGED) saved_bp_ = RULE_BP_LOST;
    if (restores) saved_bp_ = RULE_BP_UNCHANGED;
}

std::optional<unwind_rule> FrameShape::rule() const {
    const std::int64_t depth = sp_depth_.value_or(bp_depth_.value_or(0));
    if (depth < 8 || depth > RULE_MAX_CFA_OFFSET || depth % 8 != 0) return std::nullopt;
    return pack_rule(sp_depth_ ? RULE_SP : RULE_BP, depth, saved_bp_, saved_return_.value_or(0));
}

std::optional<std::int64_t> FrameShape::depth_after(const Instruction& instruction) const {
    using Stack = Instruction::Stack;
    const auto plus = [](std::optional<std::int64_t> depth, std::int64_t change) {
        return depth ? std::optional(*depth + change) : std::nullopt;
    };
    if (instruction.stack == Stack::Leave) return plus(bp_depth_, -8);
    if (instruction.stack != Stack::None) return plus(sp_depth_, instruction.stack == Stack::Push ? 8 : -8);
    if (instruction.stack_growth) return plus(sp_depth_, *instruction.stack_growth);
    if (!instruction.copy) return std::nullopt;
    if (instruction.copy->from == Register::Rbp) return plus(bp_depth_, -instruction.copy->added);
    return instruction.copy->from == Register::Rsp ? plus(sp_depth_, -instruction.copy->added) : std::nullopt;
}

}  // namespace heaptap
