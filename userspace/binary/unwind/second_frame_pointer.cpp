#include "binary/unwind/second_frame_pointer.h"

#include "binary/unwind/frame_rules.h"

namespace heaptap {

std::vector<Instruction> SecondFramePointer::decode(AddressRange code) {
    constexpr std::uint64_t kMaxBytes = 1024;
    std::vector<Instruction> instructions;
    if (decoded_ > kMaxInstructions) return instructions;
    const ByteBuffer bytes = file_->read_loaded(code.start, std::min(code.end - code.start, kMaxBytes));
    std::size_t offset = 0;
    while (const auto instruction = decode_instruction(ByteSpan(bytes).subspan(offset), code.start + offset)) {
        instructions.push_back(*instruction);
        offset += instruction->length;
    }
    decoded_ += instructions.size() + 1;
    return instructions;
}

// Where `function` saves the register, relative to its CFA (its caller's stack pointer). Returns nothing unless the
// register is saved before any jump or call.
std::optional<std::int32_t> SecondFramePointer::where_saved_by(std::uint64_t function) {
    constexpr std::uint64_t kMaxPrologueBytes = 128;
    const FrameDescription* description = find_containing(frames_->descriptions(), function);
    if (description == nullptr || description->start != function) return std::nullopt;
    FrameInterpreter interpreter(frames_->commons()[description->common]);
    interpreter.start(description->instructions);
    for (std::uint64_t length = 0; length < kMaxPrologueBytes;) {
        const FrameInterpreter::Step step = interpreter.next();
        if (step.saved_second_bp) {
            const auto goes_on = [](const Instruction& instruction) {
                return instruction.flow == Instruction::Flow::Next;
            };
            return std::ranges::all_of(decode({function, function + length}), goes_on) ? step.saved_second_bp
                                                                                       : std::nullopt;
        }
        length += std::min(step.length, kMaxPrologueBytes);
    }
    return std::nullopt;
}

std::vector<InferredRule> SecondFramePointer::rules_at_calls(AddressRange code, std::int32_t cfa_offset) {
    std::vector<InferredRule> rules;
    for (const Instruction& call : decode(code)) {
        if (call.flow != Instruction::Flow::Call || !call.target) continue;
        if (const auto saved = where_saved_by(*call.target)) {
            rules.push_back({{call.next() - 1, call.next()}, make_rule(RULE_CALLEE_SAVED, cfa_offset, *saved)});
        }
    }
    return rules;
}

}  // namespace heaptap
