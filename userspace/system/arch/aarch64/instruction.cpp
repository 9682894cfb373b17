// Follows "A64 Instruction Set Encoding" in the Arm Architecture Reference Manual. Where a class of instructions is
// not told apart, `written` has every register that one of them may write.
#include "system/arch/instruction.h"

#include <bit>
#include <utility>

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr std::uint8_t kInstructionBytes = 4;

class Word {
  public:
    explicit Word(std::uint32_t value) : value_(value) {}

    [[nodiscard]] bool matches(std::uint32_t mask, std::uint32_t pattern) const { return (value_ & mask) == pattern; }
    [[nodiscard]] bool bit(unsigned place) const { return bits(place, place) != 0; }
    [[nodiscard]] std::uint32_t bits(unsigned high, unsigned low) const {
        return value_ << (31 - high) >> (31 - high + low);
    }
    [[nodiscard]] std::int64_t signed_bits(unsigned high, unsigned low) const {
        return static_cast<std::int32_t>(value_ << (31 - high)) >> (31 - high + low);
    }
    /// Number 31 is the stack pointer or the zero register, depending on the instruction.
    [[nodiscard]] Register register_at(unsigned low) const { return static_cast<Register>(bits(low + 4, low)); }
    [[nodiscard]] Register destination() const { return register_at(0); }
    [[nodiscard]] Register source() const { return register_at(5); }

  private:
    std::uint32_t value_;
};

void write_unless_zero(Register name, Instruction& instruction) {
    if (name != Register::Sp) instruction.written |= bit_of(name);
}

std::optional<std::int64_t> branch_distance(Word word) {
    if (word.bits(30, 26) == 0b00101) return word.signed_bits(25, 0) * kInstructionBytes;
    if (word.bits(30, 25) == 0b011011) return word.signed_bits(18, 5) * kInstructionBytes;
    if (word.bits(30, 25) == 0b011010 || word.bits(31, 24) == 0x54) return word.signed_bits(23, 5) * kInstructionBytes;
    return std::nullopt;
}

// The kernel emulates every direct branch, and the plain `br` and `ret`: see arm_probe_decode_insn. It emulates calls
// too, but some versions fail to update the guarded control stack.
void decode_control(Word word, Instruction& instruction) {
    if (const auto distance = branch_distance(word)) {
        instruction.target = instruction.address + static_cast<std::uint64_t>(*distance);
        instruction.flow = word.bit(31) ? Flow::Call : Flow::Jump;
        if (word.bits(30, 26) != 0b00101) instruction.flow = Flow::Branch;
        instruction.refused = word.matches(0xff00'0010, 0x5400'0010);  // bc.cond
    } else if (word.bits(31, 25) == 0b1101011) {
        const bool authenticates = word.bit(11);
        instruction.flow = word.bit(21) ? Flow::Call : Flow::Jump;
        if (word.bit(22) && (authenticates || word.source() == kLinkRegister)) instruction.flow = Flow::Return;
        instruction.refused = authenticates;
    } else if (word.bits(31, 24) == 0xd4) {
        // A system call clobbers the same registers as a call, except the link register.
        instruction.flow = word.matches(0xffe0'001f, 0xd400'0001) ? Flow::Call : Flow::Stop;
        instruction.written = bit_of(kResultRegister);
        instruction.refused = true;
        return;
    } else {
        instruction.landing_mark = word.matches(0xffff'ff3f, 0xd503'241f);  // bti
        if (word.bit(21)) write_unless_zero(word.destination(), instruction);
        return;
    }
    if (instruction.flow == Flow::Call) instruction.written = bit_of(kLinkRegister);
    instruction.emulated = instruction.flow != Flow::Call && !instruction.refused;
}

void decode_addition(Word word, Instruction& instruction) {
    const std::int64_t value = std::int64_t{word.bits(21, 10)} << (word.bit(22) ? 12 : 0);
    const std::int64_t added = word.bit(30) ? -value : value;
    const bool sets_flags = word.bit(29);
    const bool compares = sets_flags && word.destination() == Register::Sp;
    if (!compares) instruction.written = bit_of(word.destination());
    if (!word.bit(31)) return;
    if (sets_flags) instruction.comparison = {word.source(), -added};
    if (compares) return;
    instruction.copy = {word.destination(), word.source(), added};
    if (word.destination() == Register::Sp && word.source() == Register::Sp) instruction.stack_growth = -added;
}

/// Decodes a logical immediate: a rotated run of ones in a repeating element.
std::uint64_t bitmask_of(Word word) {
    const unsigned element = std::bit_floor((word.bits(22, 22) << 6U | (~word.bits(15, 10) & 63U)) | 1U);
    const std::uint64_t ones = ~std::uint64_t{0} >> (63 - (word.bits(15, 10) & (element - 1)));
    std::uint64_t mask = 0;
    for (unsigned place = 0; place < 64; place += element) mask |= ones << place;
    return std::rotr(mask, static_cast<int>(word.bits(21, 16)));
}

void decode_immediate(Word word, Instruction& instruction) {
    const auto set_constant = [&](std::uint64_t value) {
        instruction.constant = static_cast<std::int64_t>(word.bit(31) ? value : value & UINT32_MAX);
    };
    const std::uint32_t group = word.bits(25, 23);
    const std::uint32_t operation = word.bits(30, 29);
    if (group == 0b010) return decode_addition(word, instruction);
    const bool may_write_sp = group == 0b011 || (group == 0b100 && operation != 0b11);
    if (may_write_sp || word.destination() != Register::Sp) instruction.written = bit_of(word.destination());
    if (group <= 0b001) {  // adr, adrp
        const auto distance = static_cast<std::uint64_t>(word.signed_bits(23, 5) * 4 + operation);
        instruction.emulated = true;
        instruction.reference =
            word.bit(31) ? (instruction.address >> 12U << 12U) + (distance << 12U) : instruction.address + distance;
    } else if (group == 0b100 && operation == 0b01 && word.source() == Register::Sp) {
        set_constant(bitmask_of(word));
    } else if (group == 0b101 && operation != 0b11) {  // movn, movz
        const std::uint64_t value = std::uint64_t{word.bits(20, 5)} << (16 * word.bits(22, 21));
        set_constant(operation == 0 ? ~value : value);
    }
}

void decode_register_operation(Word word, Instruction& instruction) {
    if (word.bits(28, 21) == 0b11010010) return;                       // ccmp, ccmn
    const bool may_write_sp = word.matches(0x3f20'0000, 0x0b20'0000);  // add and sub of an extended register
    if (may_write_sp || word.destination() != Register::Sp) instruction.written = bit_of(word.destination());
    if (word.matches(0xffe0'fc00, 0x9b00'7c00) && word.destination() != Register::Sp)  // mul
        instruction.product = {word.destination(), word.source(), word.register_at(16)};
    if (word.matches(0xffe0'ffe0, 0xaa00'03e0) && word.destination() != Register::Sp) {  // mov
        if (word.register_at(16) == Register::Sp) {
            instruction.constant = 0;
        } else {
            instruction.copy = {word.destination(), word.register_at(16)};
        }
    }
}

void decode_vector_operation(Word word, Instruction& instruction) {
    const std::uint32_t conversion = word.bits(18, 16);
    const bool converts = word.matches(0x5f20'fc00, 0x1e20'0000) || word.matches(0x5f20'0000, 0x1e00'0000);
    const bool to_general = converts && conversion != 0b010 && conversion != 0b011 && conversion != 0b111;
    if (to_general || word.matches(0xbfe0'ec00, 0x0e00'2c00))  // smov, umov
        write_unless_zero(word.destination(), instruction);
}

/// A load or a store of one or two registers, at a constant distance from its base.
struct Transfer {
    enum class Indexing : std::uint8_t { None, Before, After };

    bool loads = false;
    std::int64_t offset = 0;
    Indexing indexing = Indexing::None;
    bool is_pair = false;
    bool is_whole = false;  // it moves general registers, all 64 bits of them
};

Transfer::Indexing indexing_of(std::uint32_t mode) {
    if (mode == 0b01) return Transfer::Indexing::After;
    return mode == 0b11 ? Transfer::Indexing::Before : Transfer::Indexing::None;
}

std::optional<Transfer> transfer_of(Word word) {
    const bool is_vector = word.bit(26);
    const std::uint32_t size = word.bits(31, 30);
    if (word.bits(29, 27) == 0b101) {
        const bool stores_tags = !is_vector && size == 1 && !word.bit(22);
        const std::int64_t scale = is_vector ? 4 << size : 4 << (stores_tags ? 2 : size / 2);
        return Transfer{word.bit(22), word.signed_bits(21, 15) * scale, indexing_of(word.bits(24, 23)), true,
                        !is_vector && size == 2};
    }
    if (word.bits(29, 27) != 0b111 || word.bits(24, 24) < word.bits(21, 21)) return std::nullopt;
    const bool prefetches = size == 3 && word.bits(23, 22) == 0b10;
    const bool loads = is_vector ? word.bit(22) : word.bits(23, 22) != 0 && !prefetches;
    const bool is_whole = !is_vector && size == 3 && !prefetches;
    if (word.bit(24)) return Transfer{.loads = loads, .offset = word.bits(21, 10) << size, .is_whole = is_whole};
    return Transfer{loads, word.signed_bits(20, 12), indexing_of(word.bits(11, 10)), false, is_whole};
}

void decode_other_access(Word word, Instruction& instruction) {
    const std::uint32_t group = word.bits(29, 27);
    instruction.refused = group == 0b011 ? !word.bit(24) : word.bits(29, 24) == 0b001000;  // literals, exclusives
    if (word.bit(26)) {
        if (group == 0b001 && word.bit(23)) instruction.written = bit_of(word.source());
        return;
    }
    const bool stores_by_register = group == 0b111 && word.bits(11, 10) == 0b10 && word.bits(23, 22) == 0;
    if (!stores_by_register) write_unless_zero(word.destination(), instruction);
    if (group == 0b111 && word.bits(11, 10) == 0b11) instruction.written |= bit_of(word.source());
    if (group == 0b001) write_unless_zero(word.register_at(10), instruction);
    if (group == 0b001 || word.bit(24)) write_unless_zero(word.register_at(16), instruction);
    if (group == 0b011 && word.bit(24)) write_unless_zero(word.source(), instruction);
}

void decode_access(Word word, Instruction& instruction) {
    const std::optional<Transfer> transfer = transfer_of(word);
    if (!transfer) return decode_other_access(word, instruction);
    if (transfer->loads && !word.bit(26)) {
        write_unless_zero(word.destination(), instruction);
        if (transfer->is_pair) write_unless_zero(word.register_at(10), instruction);
    }
    const bool moves_base = transfer->indexing != Transfer::Indexing::None;
    if (moves_base) instruction.written |= bit_of(word.source());
    if (word.source() != Register::Sp) return;
    instruction.stack = transfer->loads ? Instruction::Stack::Pop : Instruction::Stack::Push;
    if (moves_base) instruction.stack_growth = -transfer->offset;
    if (transfer->loads || !transfer->is_whole) return;
    const std::int64_t offset = transfer->indexing == Transfer::Indexing::After ? 0 : transfer->offset;
    instruction.stores[0] = {word.destination(), offset};
    if (transfer->is_pair) instruction.stores[1] = {word.register_at(10), offset + 8};
}

std::optional<Instruction> decode_alone(Word word, std::uint64_t address) {
    Instruction instruction{.address = address, .length = kInstructionBytes};
    const std::uint32_t group = word.bits(28, 25);
    if (word.bits(31, 16) == 0) {  // udf
        instruction.flow = Flow::Stop;
    } else if (group >> 1U == 0b100) {
        decode_immediate(word, instruction);
    } else if (group >> 1U == 0b101) {
        decode_control(word, instruction);
    } else if ((group & 0b0101U) == 0b0100) {
        decode_access(word, instruction);
    } else if ((group & 0b0111U) == 0b0101) {
        decode_register_operation(word, instruction);
    } else if ((group & 0b0111U) == 0b0111) {
        decode_vector_operation(word, instruction);
    } else if (group == 0b0010 || (group == 0 && word.bit(31))) {          // SVE, SME
        const bool may_write_sp = word.matches(0xffa0'f000, 0x0420'5000);  // addvl, addpl
        if (may_write_sp || word.destination() != Register::Sp) instruction.written = bit_of(word.destination());
    } else {
        return std::nullopt;
    }
    const bool makes_record = instruction.copy && instruction.copy->from == Register::Sp;
    instruction.hides_caller =
        (instruction.written & (bit_of(kLinkRegister) | (makes_record ? 0 : bit_of(kFramePointer)))) != 0;
    return instruction;
}

/// A PLT entry is `adrp x16`, `ldr x17, [x16, N]`, `add x16, x16, N`, perhaps `autia1716`, and `br x17`. Returns N.
std::optional<std::uint64_t> offset_of_plt_slot(ByteReader rest) {
    const Word load(rest.read<std::uint32_t>());
    if (!load.matches(0xffc0'03ff, 0xf940'0211) || !Word(rest.read<std::uint32_t>()).matches(0xffc0'03ff, 0x9100'0210))
        return std::nullopt;
    auto jump = rest.read<std::uint32_t>();
    if (jump == 0xd503'219f) jump = rest.read<std::uint32_t>();
    return jump == 0xd61f'0220 ? std::optional<std::uint64_t>(load.bits(21, 10) * 8) : std::nullopt;
}

/// `adrp` gives only the page. A later `add` supplies the rest of the address.
void complete_reference(Register page, ByteReader rest, Instruction& instruction) {
    const std::uint64_t start = std::exchange(instruction.reference, std::nullopt).value_or(0);
    if (const auto offset = offset_of_plt_slot(rest)) {
        instruction.flow = Flow::Jump;
        instruction.slot = start + *offset;
        return;
    }
    while (!rest.at_end()) {
        const auto later = decode_alone(Word(rest.read<std::uint32_t>()), 0);
        if (!later || (later->flow != Flow::Next && later->flow != Flow::Branch)) return;
        if (later->copy && later->copy->from == page) {
            instruction.reference = start + static_cast<std::uint64_t>(later->copy->added);
            return;
        }
        if ((later->written & bit_of(page)) != 0) return;
    }
}

}  // namespace

std::optional<Instruction> decode_instruction(ByteSpan code, std::uint64_t address) {
    if (code.size() < kInstructionBytes || address % kInstructionBytes != 0) return std::nullopt;
    ByteReader reader(code.first(std::min<std::size_t>(code.size(), kMaxInstructionBytes)));
    const Word word(reader.read<std::uint32_t>());
    std::optional<Instruction> instruction = decode_alone(word, address);
    if (instruction && word.matches(0x9f00'0000, 0x9000'0000))
        complete_reference(word.destination(), reader, *instruction);
    return instruction;
}

std::vector<DirectCall> find_direct_calls(ByteSpan code, std::uint64_t address,
                                          const std::set<std::uint64_t>& targets) {
    std::vector<DirectCall> calls;
    for (std::size_t at = -address % kInstructionBytes; at + kInstructionBytes <= code.size();
         at += kInstructionBytes) {
        const auto distance = branch_distance(Word(ByteReader(code.subspan(at)).read<std::uint32_t>()));
        const std::uint64_t target = address + at + static_cast<std::uint64_t>(distance.value_or(0));
        if (distance && targets.contains(target)) calls.push_back({address + at, target});
    }
    return calls;
}

}  // namespace heaptap
