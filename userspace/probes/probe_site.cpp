#include "probes/probe_site.h"

#include <bit>

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr int kMaxInstructions = 48;
constexpr std::int64_t kMaxStackGrowth = 2040;

/// The registers that hold one argument. An argument that the function does not take is never lost.
class Argument {
  public:
    explicit Argument(std::optional<Register> home) : home_(home), holders_(home ? bit_of(*home) : 0) {}

    void pass(const Instruction& instruction) {
        const bool copied =
            instruction.copy && instruction.copy->added == 0 && (holders_ & bit_of(instruction.copy->from)) != 0;
        holders_ &= static_cast<RegisterSet>(~instruction.written);
        if (copied) holders_ |= bit_of(instruction.copy->to);
    }

    [[nodiscard]] bool lost() const { return home_ && holders_ == 0; }
    [[nodiscard]] bool is_in(std::optional<Register> name) const {
        return name ? (holders_ & bit_of(*name)) != 0 : !home_;
    }
    [[nodiscard]] std::optional<Register> holder() const {
        return is_in(home_) ? home_ : static_cast<Register>(std::countr_zero(holders_));
    }

  private:
    std::optional<Register> home_;
    RegisterSet holders_;
};

struct Arguments {
    explicit Arguments(const Signature& signature)
        : pointer(signature.pointer), size(signature.size), count(signature.count) {}

    /// False if the instruction destroys one of them, or moves rsp by an unknown amount.
    bool pass(const Instruction& instruction) {
        if ((instruction.written & bit_of(Register::Rsp)) != 0 && !instruction.stack_growth) return false;
        stack_growth += instruction.stack_growth.value_or(0);
        for (Argument* argument : {&pointer, &size, &count}) argument->pass(instruction);
        return !pointer.lost() && !size.lost() && !count.lost();
    }

    Argument pointer;
    Argument size;
    Argument count;
    std::int64_t stack_growth = 0;
};

}  // namespace

std::optional<Placement> find_emulated_site(MachineCode& code, std::uint64_t entry, const Signature& signature,
                                            const AddressSet& landings) {
    Arguments arguments(signature);
    const Instruction* instruction = code.at(entry);
    for (int passed = 0; instruction != nullptr && !instruction->emulated; ++passed) {
        // The unwinder starts from the caller's rbp.
        const bool hides_caller = (instruction->written & bit_of(Register::Rbp)) != 0;
        if (passed == kMaxInstructions || instruction->flow != Flow::Next || !arguments.pass(*instruction) ||
            (hides_caller && signature.operation != Operation::Free)) {
            return std::nullopt;
        }
        const auto landing = landings.upper_bound(entry);
        if (landing != landings.end() && *landing <= instruction->next()) return std::nullopt;
        instruction = code.at(instruction->next());
    }
    const std::int64_t growth = arguments.stack_growth;
    if (instruction == nullptr || code.function_at(instruction->address) != code.function_at(entry) || growth < 0 ||
        growth > kMaxStackGrowth || growth % 8 != 0) {
        return std::nullopt;
    }
    return Placement{
        instruction,
        {signature.operation, arguments.pointer.holder(), arguments.size.holder(), arguments.count.holder()},
        static_cast<std::uint32_t>(growth)};
}

bool only_forwards(MachineCode& code, std::uint64_t entry, const std::map<std::uint64_t, Signature>& entries) {
    const Signature& own = entries.at(entry);
    Arguments arguments(own);
    const Instruction* instruction = code.at(entry);
    for (int passed = 0; instruction != nullptr && passed < kMaxInstructions; ++passed) {
        std::optional<std::uint64_t> next;
        if (instruction->flow == Flow::Jump) next = code.destination(*instruction);
        if (instruction->flow == Flow::Next && arguments.pass(*instruction)) next = instruction->next();
        if (!next || *next == entry) return false;
        if (const auto found = entries.find(*next); found != entries.end()) {
            const Signature& other = found->second;
            return other.operation == own.operation && arguments.stack_growth == 0 &&
                   arguments.pointer.is_in(other.pointer) && arguments.size.is_in(other.size) &&
                   arguments.count.is_in(other.count);
        }
        instruction = code.at(*next);
    }
    return false;
}

}  // namespace heaptap
