// Runs call frame instructions, keeping only what the unwinder uses: the CFA, rbp and the return address.
#pragma once

#include <cstdint>
#include <vector>

#include "bpf/unwind_rule.h"
#include "unwind/call_frames.h"

namespace heaptap {

class FrameInterpreter {
  public:
    /// Runs the instructions of `prologue`, which must outlive this.
    explicit FrameInterpreter(const FramePrologue& prologue);

    /// Begins at the first address of a function that uses the prologue.
    void start(ByteSpan instructions);

    struct Step {
        unwind_rule rule;
        std::uint64_t length;  // bytes of code for which the rule holds; UINT64_MAX for the rest of the function
    };
    Step next();

  private:
    /// Where the caller's value of a register is.
    struct Saved {
        enum class Kind : std::uint8_t { Unchanged, Undefined, AtCfa, AtBp, Elsewhere };
        Kind kind = Kind::Unchanged;
        std::int64_t offset = 0;
    };
    struct State {
        enum class Cfa : std::uint8_t { Register, StoredAtBp, Plt, Expression };
        Cfa cfa = Cfa::Expression;
        std::uint64_t cfa_register = 0;
        std::int64_t cfa_offset = 0;         // from cfa_register
        std::int64_t expression_offset = 0;  // for StoredAtBp and Plt
        Saved bp;
        Saved return_address;
    };

    /// Returns the distance to advance, in units of the code alignment.
    std::uint64_t execute(std::uint8_t opcode);
    void define_cfa(std::uint8_t opcode);
    void define_cfa_by_expression(ByteSpan expression);
    void define_register(std::uint8_t opcode, std::uint64_t number);
    void save(std::uint64_t number, Saved where);
    void restore(std::uint64_t number);
    [[nodiscard]] std::int64_t scaled(std::uint64_t factor) const;
    [[nodiscard]] unwind_rule rule() const;
    [[nodiscard]] std::int32_t bp_offset(rule_kind kind) const;

    const FramePrologue* prologue_;
    ByteReader reader_;
    State state_;
    State initial_;
    std::vector<State> remembered_;
};

}  // namespace heaptap
