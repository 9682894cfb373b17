// What probe placement and frame inference need to know about one x86 instruction.
#pragma once

#include <cstdint>
#include <optional>

#include "arch/x86_64/registers.h"
#include "elf/bytes.h"

namespace heaptap {

/// A set of general registers, a bit for each.
using RegisterSet = std::uint16_t;

constexpr RegisterSet bit_of(Register name) { return static_cast<RegisterSet>(1U << static_cast<unsigned>(name)); }

struct Instruction {
    enum class Flow : std::uint8_t { Next, Branch, Jump, Call, Return, Stop };
    enum class Stack : std::uint8_t { None, Push, Pop, Leave };
    struct Copy {
        Register to;
        Register from;
        std::int64_t added = 0;
    };

    std::uint64_t address = 0;
    std::uint8_t length = 0;
    Flow flow = Flow::Next;
    std::optional<std::uint64_t> target;  // of a direct branch, jump or call
    std::optional<std::uint64_t> slot;    // the fixed address from which an indirect one takes its target
    bool emulated = false;                // a uprobe here needs no single step
    bool landing_mark = false;            // `endbr64`
    RegisterSet written = 0;
    std::optional<Copy> copy;                  // if it sets a whole register to another, plus a constant
    std::optional<std::int64_t> stack_growth;  // if it does nothing but move rsp by a constant
    Stack stack = Stack::None;
    std::optional<Register> pushed;
    std::optional<std::uint64_t> reference;  // the fixed address that a `lea` computes

    [[nodiscard]] std::uint64_t next() const { return address + length; }
};

/// Decodes the start of `code`, which is loaded at `address`.
std::optional<Instruction> decode_instruction(ByteSpan code, std::uint64_t address);

}  // namespace heaptap
