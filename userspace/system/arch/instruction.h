// What probe placement and frame inference need to know about one instruction.
#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <set>
#include <vector>

#include "base/bytes.h"
#include "system/arch/cpu.h"

namespace heaptap {

struct Instruction {
    enum class Flow : std::uint8_t { Next, Branch, Jump, Call, Return, Stop };
    enum class Stack : std::uint8_t { None, Push, Pop, Leave };
    struct Copy {
        Register to;
        Register from;
        std::int64_t added = 0;
    };
    struct Product {
        Register to;
        Register left;
        Register right;
    };
    struct Store {
        Register name;
        std::int64_t offset = 0;  // from the stack pointer before the instruction
    };
    struct Comparison {
        Register left;
        std::int64_t right = 0;
    };

    std::uint64_t address = 0;
    std::uint8_t length = 0;
    Flow flow = Flow::Next;
    std::optional<std::uint64_t> target;  // of a direct branch, jump or call
    std::optional<std::uint64_t> slot;    // the fixed address that an indirect jump or call loads its target from
    bool emulated = false;                // a uprobe here needs no single step
    bool refused = false;                 // the kernel rejects a uprobe here
    bool hides_caller = false;            // overwrites a register that a later probe needs to unwind to the caller
    bool landing_mark = false;            // marks where an indirect jump may land, and does nothing else
    RegisterSet written = 0;
    std::optional<Copy> copy;                  // if it sets a whole register to another, plus a constant
    std::optional<Product> product;            // a multiplication; decoded only where it lets calloc be probed cheaply
    std::optional<std::int64_t> stack_growth;  // if it moves the stack pointer by an immediate
    Stack stack = Stack::None;
    std::array<std::optional<Store>, 2> stores;  // the registers that it saves on the stack
    std::optional<std::uint64_t> reference;      // the fixed address that it computes
    std::optional<std::int64_t> constant;        // the immediate that it stores in a register or in memory
    std::optional<Comparison> comparison;

    [[nodiscard]] std::uint64_t next() const { return address + length; }
};

/// Decodes the start of `code`, which is loaded at `address`.
std::optional<Instruction> decode_instruction(ByteSpan code, std::uint64_t address);

struct DirectCall {
    std::uint64_t address;
    std::uint64_t target;
};

/// Scans for byte patterns that look like a call or long jump to one of `targets`. Far quicker than decoding `code`.
std::vector<DirectCall> find_direct_calls(ByteSpan code, std::uint64_t address, const std::set<std::uint64_t>& targets);

}  // namespace heaptap
