#include "binary/unwind/frame_rules.h"

#include <dwarf.h>

#include "system/arch/cpu.h"
#include "system/arch/plt.h"

namespace heaptap {
namespace {

constexpr std::size_t kMaxRemembered = 16;
constexpr std::int64_t kMaxSavedBytes = 256;  // of the registers that a function pushes first
constexpr std::uint8_t kInlineOperand = 0x3f;

// Matches `frame pointer + N`, or with `dereferenced` the value stored there, and returns N.
std::optional<std::int64_t> match_bp_offset(ByteSpan expression, bool dereferenced) {
    ByteReader reader(expression);
    if (reader.read<std::uint8_t>() != DW_OP_breg0 + kDwarfFramePointer) return std::nullopt;
    const std::int64_t offset = reader.signed_leb();
    if (dereferenced && reader.read<std::uint8_t>() != DW_OP_deref) return std::nullopt;
    return reader.at_end() && !reader.failed() ? std::optional(offset) : std::nullopt;
}

bool fits(std::int64_t offset, std::int64_t least, std::int64_t most) {
    return offset % 8 == 0 && offset >= least && offset <= most;
}

}  // namespace

FrameInterpreter::FrameInterpreter(const CommonFrameInfo& common) : common_(&common), reader_(common.instructions) {
    while (!reader_.at_end()) execute(reader_.read<std::uint8_t>());
    if (!reader_.failed()) initial_ = state_;
}

void FrameInterpreter::start(ByteSpan instructions) {
    reader_ = ByteReader(instructions);
    state_ = initial_;
    remembered_.clear();
}

FrameInterpreter::Step FrameInterpreter::next() {
    while (!reader_.at_end()) {
        const std::uint64_t length = execute(reader_.read<std::uint8_t>()) * common_->code_alignment;
        if (length != 0) return {rule(), length, second_frame_offset(), saved_second_bp()};
    }
    if (reader_.failed()) return {make_rule(RULE_UNSUPPORTED, 0, 0), UINT64_MAX};
    return {rule(), UINT64_MAX, second_frame_offset(), saved_second_bp()};
}

std::uint64_t FrameInterpreter::execute(std::uint8_t opcode) {
    const std::uint8_t operand = opcode & kInlineOperand;
    switch (opcode > kInlineOperand ? opcode - operand : opcode) {
        case DW_CFA_advance_loc:
            return operand;
        case DW_CFA_advance_loc1:
            return reader_.read<std::uint8_t>();
        case DW_CFA_advance_loc2:
            return reader_.read<std::uint16_t>();
        case DW_CFA_advance_loc4:
            return reader_.read<std::uint32_t>();
        case DW_CFA_offset:
            define_register(DW_CFA_offset_extended, operand);
            break;
        case DW_CFA_restore:
            restore(operand);
            break;
        case DW_CFA_remember_state:
            if (remembered_.size() == kMaxRemembered) reader_.fail();
            remembered_.push_back(state_);
            break;
        case DW_CFA_restore_state:
            if (remembered_.empty()) {
                reader_.fail();
                break;
            }
            state_ = remembered_.back();
            remembered_.pop_back();
            break;
        case DW_CFA_def_cfa:
        case DW_CFA_def_cfa_sf:
        case DW_CFA_def_cfa_register:
        case DW_CFA_def_cfa_offset:
        case DW_CFA_def_cfa_offset_sf:
            define_cfa(opcode);
            break;
        case DW_CFA_def_cfa_expression:
            define_cfa_by_expression(reader_.take(reader_.unsigned_leb()));
            break;
        case DW_CFA_GNU_args_size:
            reader_.unsigned_leb();
            break;
        case DW_CFA_AARCH64_negate_ra_state:  // return addresses are always stripped, signed or not
        case DW_CFA_nop:
            break;
        default:
            define_register(opcode, reader_.unsigned_leb());
    }
    return 0;
}

void FrameInterpreter::define_cfa(std::uint8_t opcode) {
    if (opcode != DW_CFA_def_cfa_offset && opcode != DW_CFA_def_cfa_offset_sf) {
        state_.cfa = State::Cfa::Register;
        state_.cfa_register = reader_.unsigned_leb();
    }
    if (opcode == DW_CFA_def_cfa || opcode == DW_CFA_def_cfa_offset) {
        state_.cfa_offset = static_cast<std::int64_t>(reader_.unsigned_leb());
    } else if (opcode != DW_CFA_def_cfa_register) {
        state_.cfa_offset = scaled(static_cast<std::uint64_t>(reader_.signed_leb()));
    }
}

void FrameInterpreter::define_cfa_by_expression(ByteSpan expression) {
    state_.cfa = State::Cfa::Expression;
    if (const auto offset = match_bp_offset(expression, true)) {
        state_.cfa = State::Cfa::StoredAtBp;
        state_.expression_offset = *offset;
    } else if (const auto threshold = match_plt_threshold(expression)) {
        state_.cfa = State::Cfa::Plt;
        state_.expression_offset = std::int64_t{*threshold} * 8;
    }
}

void FrameInterpreter::define_register(std::uint8_t opcode, std::uint64_t number) {
    using Kind = Saved::Kind;
    switch (opcode) {
        case DW_CFA_offset_extended:
            return save(number, {Kind::AtCfa, scaled(reader_.unsigned_leb())});
        case DW_CFA_offset_extended_sf:
            return save(number, {Kind::AtCfa, scaled(static_cast<std::uint64_t>(reader_.signed_leb()))});
        case DW_CFA_GNU_negative_offset_extended:
            return save(number, {Kind::AtCfa, scaled(-reader_.unsigned_leb())});
        case DW_CFA_restore_extended:
            return restore(number);
        case DW_CFA_undefined:
            return save(number, {Kind::Undefined});
        case DW_CFA_same_value:
            return save(number, {Kind::Unchanged});
        case DW_CFA_register:
        case DW_CFA_val_offset:
        case DW_CFA_val_offset_sf:
            reader_.unsigned_leb();
            return save(number, {Kind::Elsewhere});
        case DW_CFA_expression:
        case DW_CFA_val_expression: {
            const auto offset = match_bp_offset(reader_.take(reader_.unsigned_leb()), opcode == DW_CFA_val_expression);
            return save(number, offset ? Saved{Kind::AtBp, *offset} : Saved{Kind::Elsewhere});
        }
        default:
            reader_.fail();
    }
}

void FrameInterpreter::save(std::uint64_t number, Saved where) {
    if (number == kDwarfFramePointer) state_.bp = where;
    if (number == kDwarfSecondFramePointer) state_.second_bp = where;
    if (number == common_->return_register) state_.return_address = where;
}

void FrameInterpreter::restore(std::uint64_t number) {
    if (number == kDwarfFramePointer) state_.bp = initial_.bp;
    if (number == kDwarfSecondFramePointer) state_.second_bp = initial_.second_bp;
    if (number == common_->return_register) state_.return_address = initial_.return_address;
}

// Multiplies as unsigned, so that absurd operands wrap instead of overflowing.
std::int64_t FrameInterpreter::scaled(std::uint64_t factor) const {
    return static_cast<std::int64_t>(factor * static_cast<std::uint64_t>(common_->data_alignment));
}

unwind_rule FrameInterpreter::rule() const {
    const Saved& return_address = state_.return_address;
    if (return_address.kind == Saved::Kind::Undefined) return make_rule(RULE_ROOT, 0, 0);
    if (common_->signal_frame && state_.cfa == State::Cfa::Expression) return make_rule(RULE_SIGNAL, 0, 0);

    rule_kind kind = RULE_UNSUPPORTED;
    const bool by_register = state_.cfa == State::Cfa::Register;
    if (by_register && state_.cfa_register == kDwarfStackPointer) kind = RULE_SP;
    if (by_register && state_.cfa_register == kDwarfFramePointer) kind = RULE_BP;
    if (state_.cfa == State::Cfa::StoredAtBp) kind = RULE_REALIGNED;
    if (state_.cfa == State::Cfa::Plt) kind = RULE_PLT;
    const std::int64_t offset = by_register ? state_.cfa_offset : state_.expression_offset;
    const bool is_in_link = HAS_LINK_REGISTER != 0 && return_address.kind == Saved::Kind::Unchanged;
    if (kind == RULE_UNSUPPORTED || (!is_in_link && return_address.kind != Saved::Kind::AtCfa)) return RULE_UNSUPPORTED;
    // The CFI of glibc's arm64 trampolines omits the two words that the PLT has pushed.
    if (HAS_LINK_REGISTER != 0 && return_address.offset == 8 && fits(offset, 0, RULE_MAX_CFA_OFFSET))
        return make_rule(kind, offset + FRAME_RECORD_BYTES, RULE_BP_UNCHANGED);
    return pack_rule(kind, offset, bp_offset(kind),
                     is_in_link ? std::int64_t{RULE_RETURN_IN_LINK} : return_address.offset);
}

bool FrameInterpreter::has_usual_return_address() const {
    return state_.return_address.kind == Saved::Kind::AtCfa && state_.return_address.offset == USUAL_RETURN_OFFSET;
}

std::optional<std::int32_t> FrameInterpreter::second_frame_offset() const {
    const bool is_based_on_it = state_.cfa == State::Cfa::Register && state_.cfa_register == kDwarfSecondFramePointer;
    if (!is_based_on_it || !has_usual_return_address() || state_.bp.kind != Saved::Kind::Unchanged ||
        !fits(state_.cfa_offset, 0, RULE_MAX_CFA_OFFSET)) {
        return std::nullopt;
    }
    return static_cast<std::int32_t>(state_.cfa_offset);
}

std::optional<std::int32_t> FrameInterpreter::saved_second_bp() const {
    const Saved& saved = state_.second_bp;
    if (saved.kind != Saved::Kind::AtCfa || !fits(saved.offset, -kMaxSavedBytes, 0)) return std::nullopt;
    return static_cast<std::int32_t>(saved.offset);
}

std::int32_t FrameInterpreter::bp_offset(rule_kind kind) const {
    const Saved& bp = state_.bp;
    if (bp.kind == Saved::Kind::Unchanged) return RULE_BP_UNCHANGED;
    const Saved::Kind expressible = kind == RULE_REALIGNED ? Saved::Kind::AtBp : Saved::Kind::AtCfa;
    if (bp.kind != expressible || !fits(bp.offset, -RULE_MAX_CFA_OFFSET, RULE_MAX_CFA_OFFSET)) return RULE_BP_LOST;
    return static_cast<std::int32_t>(bp.offset);
}

}  // namespace heaptap
