#include "trace/probes/inlined_free.h"

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

// Fewer checks may be the caller's own conditions, around a free that has no fast path.
constexpr std::size_t kMinChecks = 3;

struct Check {
    const Instruction* call;
    std::optional<Register> pointer;  // empty if the block's address is loaded from memory on the way to the call
};

/// The call of `slow_path` that `address` leads to without branching, and the register with its argument at `address`.
std::optional<Check> follow_to_call(MachineCode& code, std::uint64_t address, std::uint64_t slow_path,
                                    Register argument) {
    constexpr std::size_t kMaxSteps = 16;
    std::vector<const Instruction*> way;
    const Instruction* step = code.at(address);
    while (step != nullptr && step->target != slow_path) {
        if (way.size() == kMaxSteps || (step->flow != Flow::Next && step->flow != Flow::Jump)) return std::nullopt;
        way.push_back(step);
        step = code.at(step->flow == Flow::Next ? step->next() : step->target.value_or(0));
    }
    if (step == nullptr || step->flow == Flow::Branch) return std::nullopt;
    Register holder = argument;
    std::ranges::reverse(way);
    for (const Instruction* earlier : way) {
        const auto& copy = earlier->copy;
        if ((earlier->written & bit_of(holder)) == 0) continue;
        if (!copy || copy->added != 0) return Check{step};
        holder = copy->from;
    }
    return Check{step, holder};
}

}  // namespace

std::vector<Placement> find_inlined_frees(MachineCode& code, const AddressRange& function, std::uint64_t slow_path,
                                          Register argument) {
    const std::vector<const Instruction*> body = instructions_in(code, function);
    if (body.empty() || body.back()->next() != function.end) return {};
    AddressSet landings;
    std::map<const Instruction*, std::size_t> checks_by_call;
    for (const Instruction* instruction : body) {
        if (instruction->target) landings.insert(*instruction->target);
        if (instruction->target == slow_path) checks_by_call[instruction] = 0;
    }

    std::vector<Placement> sites;
    const Instruction* row = nullptr;  // the call that the current row of checks leads to, or null
    for (const Instruction* instruction : body) {
        if (landings.contains(instruction->address)) row = nullptr;
        if (instruction->flow == Flow::Next) continue;
        std::optional<Check> check;
        if (instruction->flow == Flow::Branch && instruction->target) {
            check = follow_to_call(code, *instruction->target, slow_path, argument);
            if (!check) check = follow_to_call(code, instruction->next(), slow_path, argument);
        }
        if (check && check->call != row) {
            if (!check->pointer) return {};
            sites.push_back({.instruction = instruction, .pointer = check->pointer});
        }
        row = check ? check->call : nullptr;
        if (check) checks_by_call[check->call]++;
    }
    const auto is_understood = [](const auto& call) { return call.second >= kMinChecks; };
    return std::ranges::all_of(checks_by_call, is_understood) ? sites : std::vector<Placement>();
}

}  // namespace heaptap
