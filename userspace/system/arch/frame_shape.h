#pragma once

#include <cstdint>
#include <optional>

#include "bpf/unwind/rule.h"
#include "system/arch/instruction.h"

namespace heaptap {

/// A function's frame before one instruction, worked out from the instructions that led there from its start.
class FrameShape {
  public:
    void pass(const Instruction& instruction);

    [[nodiscard]] std::optional<unwind_rule> rule() const;
    /// Bytes by which the stack has grown since the function's start. Nothing if that is not a constant.
    [[nodiscard]] std::optional<std::int64_t> stack_growth() const {
        return sp_depth_ ? std::optional(*sp_depth_ - kCallPushes) : std::nullopt;
    }
    /// As at the start of a function, and so at a tail call.
    [[nodiscard]] bool is_empty() const { return stack_growth() == 0 && saved_bp_ == RULE_BP_UNCHANGED; }

  private:
    [[nodiscard]] std::optional<std::int64_t> depth_after(const Instruction& instruction) const;

    // Depths are in bytes below the canonical frame address.
    std::optional<std::int64_t> sp_depth_ = kCallPushes;
    std::optional<std::int64_t> bp_depth_;  // set while the frame pointer register holds a frame address
    std::int64_t saved_bp_ = RULE_BP_UNCHANGED;
    std::optional<std::int64_t> saved_return_ = -kCallPushes;  // as rule_return_offset() gives it; empty if lost
};

}  // namespace heaptap
