// Runs call frame instructions, keeping only what the unwinder uses: the CFA, the frame pointers and the
// return address.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "binary/unwind/call_frames.h"
#include "bpf/unwind/rule.h"

namespace heaptap {

class FrameInterpreter {
  public:
    /// Runs the instructions of `common`, which must outlive this.
    explicit FrameInterpreter(const CommonFrameInfo& common);

    /// Begins at the first address of a function that shares `common`.
    void start(ByteSpan instructions);

    struct Step {
        unwind_rule rule;
        std::uint64_t length;  // bytes of code for which the rule holds; UINT64_MAX for the rest of the function
        // Only for rules_at_calls().
        std::optional<std::int32_t> second_frame_offset;  // if the CFA is the second frame pointer plus this
        std::optional<std::int32_t> saved_second_bp;      // where the caller's second frame pointer is, from the CFA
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
        Saved second_bp;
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
    [[nodiscard]] bool has_usual_return_address() const;
    [[nodiscard]] std::optional<std::int32_t> second_frame_offset() const;
    [[nodiscard]] std::optional<std::int32_t> saved_second_bp() const;
    [[nodiscard]] std::int32_t bp_offset(rule_kind kind) const;

    const CommonFrameInfo* common_;
    ByteReader reader_;
    State state_;
    State initial_;
    std::vector<State> remembered_;
};

}  // namespace heaptap
