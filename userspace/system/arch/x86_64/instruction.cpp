#include "system/arch/instruction.h"

#include <Zydis/Zydis.h>

#include <array>

namespace heaptap {
namespace {

using Operands = std::array<ZydisDecodedOperand, ZYDIS_MAX_OPERAND_COUNT>;

std::optional<Register> whole_register(ZydisRegister name) {
    if (name < ZYDIS_REGISTER_RAX || name > ZYDIS_REGISTER_R15) return std::nullopt;
    return static_cast<Register>(name - ZYDIS_REGISTER_RAX);
}

std::optional<Register> whole_register(const ZydisDecodedOperand& operand) {
    return operand.type == ZYDIS_OPERAND_TYPE_REGISTER ? whole_register(operand.reg.value) : std::nullopt;
}

// The encodings that every kernel emulates: see branch_setup_xol_ops and push_setup_xol_ops. It emulates `call` too,
// but some versions fail to update the shadow stack.
bool is_emulated(ByteSpan code) {
    const auto is_push = [](std::uint8_t opcode) { return (opcode & 0xf8) == 0x50; };
    const std::uint8_t first = code[0];
    if (first == 0x41) return code.size() == 2 && is_push(code[1]);
    if (first == 0x0f) return (code[1] & 0xf0) == 0x80;
    return is_push(first) || (first & 0xf0) == 0x70 || first == 0xeb || first == 0xe9 || first == 0x90;
}

Instruction::Flow flow_of(const ZydisDecodedInstruction& decoded) {
    using Flow = Instruction::Flow;
    switch (decoded.mnemonic) {
        case ZYDIS_MNEMONIC_JMP:
            return Flow::Jump;
        case ZYDIS_MNEMONIC_CALL:
            return Flow::Call;
        case ZYDIS_MNEMONIC_RET:
            return decoded.meta.branch_type == ZYDIS_BRANCH_TYPE_FAR ? Flow::Stop : Flow::Return;
        case ZYDIS_MNEMONIC_UD0:
        case ZYDIS_MNEMONIC_UD1:
        case ZYDIS_MNEMONIC_UD2:
        case ZYDIS_MNEMONIC_HLT:
        case ZYDIS_MNEMONIC_INT3:
            return Flow::Stop;
        default:
            if (decoded.meta.category == ZYDIS_CATEGORY_SYSCALL) return Flow::Call;  // clobbers like a call
            return decoded.meta.category == ZYDIS_CATEGORY_COND_BR ? Flow::Branch : Flow::Next;
    }
}

Instruction::Stack stack_use_of(ZydisMnemonic mnemonic) {
    if (mnemonic == ZYDIS_MNEMONIC_PUSH) return Instruction::Stack::Push;
    if (mnemonic == ZYDIS_MNEMONIC_POP) return Instruction::Stack::Pop;
    return mnemonic == ZYDIS_MNEMONIC_LEAVE ? Instruction::Stack::Leave : Instruction::Stack::None;
}

std::optional<std::uint64_t> fixed_address(const ZydisDecodedOperand& operand, const Instruction& instruction) {
    if (operand.type != ZYDIS_OPERAND_TYPE_MEMORY || operand.mem.base != ZYDIS_REGISTER_RIP) return std::nullopt;
    return instruction.next() + static_cast<std::uint64_t>(operand.mem.disp.value);
}

void find_destination(const ZydisDecodedOperand& operand, Instruction& instruction) {
    if (operand.type == ZYDIS_OPERAND_TYPE_IMMEDIATE && operand.imm.is_relative != 0) {
        instruction.target = instruction.next() + operand.imm.value.u;
    }
    instruction.slot = fixed_address(operand, instruction);
}

void find_use_of_constant(ZydisMnemonic mnemonic, std::optional<Register> first, std::int64_t value,
                          Instruction& instruction) {
    if (mnemonic == ZYDIS_MNEMONIC_MOV) instruction.constant = value;
    if (mnemonic == ZYDIS_MNEMONIC_CMP && first) instruction.comparison = {*first, value};
    if (mnemonic == ZYDIS_MNEMONIC_SUB && first == Register::Rsp) instruction.stack_growth = value;
    if (mnemonic == ZYDIS_MNEMONIC_ADD && first == Register::Rsp) instruction.stack_growth = -value;
}

void find_effects(const ZydisDecodedInstruction& decoded, const Operands& operands, Instruction& instruction) {
    for (const ZydisDecodedOperand& operand : std::span(operands).first(decoded.operand_count)) {
        if (operand.type != ZYDIS_OPERAND_TYPE_REGISTER) continue;
        if ((operand.actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) == 0) continue;
        const ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, operand.reg.value);
        if (const auto name = whole_register(whole)) instruction.written |= bit_of(*name);
    }
    const auto to = whole_register(operands[0]);
    const auto from = whole_register(operands[1]);
    if (decoded.mnemonic == ZYDIS_MNEMONIC_MOV && to && from) instruction.copy = {*to, *from};
    if (decoded.mnemonic == ZYDIS_MNEMONIC_LEA && to && operands[1].mem.index == ZYDIS_REGISTER_NONE) {
        const auto& source = operands[1].mem;
        if (const auto base = whole_register(source.base)) instruction.copy = {*to, *base, source.disp.value};
        instruction.reference = fixed_address(operands[1], instruction);
    }
    if (decoded.operand_width == 64) instruction.stack = stack_use_of(decoded.mnemonic);
    if (instruction.stack == Instruction::Stack::Push && to) instruction.stores[0] = {*to, -8};
    instruction.hides_caller = (instruction.written & bit_of(kFramePointer)) != 0;
    if (operands[1].type == ZYDIS_OPERAND_TYPE_IMMEDIATE) {
        find_use_of_constant(decoded.mnemonic, to, operands[1].imm.value.s, instruction);
    }
}

}  // namespace

std::optional<Instruction> decode_instruction(ByteSpan code, std::uint64_t address) {
    ZydisDecoder decoder{};
    ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
    ZydisDecodedInstruction decoded{};
    Operands operands{};
    if (code.empty() ||
        ZydisDecoderDecodeFull(&decoder, code.data(), code.size(), &decoded, operands.data()) != ZYAN_STATUS_SUCCESS) {
        return std::nullopt;
    }
    Instruction instruction{.address = address, .length = decoded.length, .flow = flow_of(decoded)};
    instruction.emulated = is_emulated(code.first(decoded.length));
    instruction.landing_mark = decoded.mnemonic == ZYDIS_MNEMONIC_ENDBR64;
    if (instruction.flow != Instruction::Flow::Next) find_destination(operands[0], instruction);
    find_effects(decoded, operands, instruction);
    return instruction;
}

std::vector<DirectCall> find_direct_calls(ByteSpan code, std::uint64_t address,
                                          const std::set<std::uint64_t>& targets) {
    std::vector<DirectCall> calls;
    // Each ends in a 32-bit displacement: after e8 for `call`, e9 for `jmp`, and 0f 8x for a branch.
    for (std::size_t at = 0; at + 5 <= code.size(); ++at) {
        const bool is_branch = at > 0 && code[at - 1] == 0x0f && (code[at] & 0xf0) == 0x80;
        if ((code[at] & 0xfe) != 0xe8 && !is_branch) continue;
        const std::int64_t distance = ByteReader(code.subspan(at + 1)).read<std::int32_t>();
        const std::uint64_t target = address + at + 5 + static_cast<std::uint64_t>(distance);
        if (targets.contains(target)) calls.push_back({address + at, target});
    }
    return calls;
}

}  // namespace heaptap
