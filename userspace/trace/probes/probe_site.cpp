#include "trace/probes/probe_site.h"

#include <bit>

#include "system/arch/frame_shape.h"

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr int kMaxInstructions = 48;
constexpr std::int64_t kMaxStackGrowth = 2040;

std::optional<Register> home_of(std::optional<Argument> argument) {
    return argument ? std::optional(register_of(*argument)) : std::nullopt;
}

bool fits_in_cookie(std::int64_t stack_growth) {
    return stack_growth >= 0 && stack_growth <= kMaxStackGrowth && stack_growth % 8 == 0;
}

/// The registers that hold one argument. An argument that the function does not take is never lost.
class TrackedArgument {
  public:
    explicit TrackedArgument(std::optional<Argument> argument)
        : home_(home_of(argument)), holders_(home_ ? bit_of(*home_) : 0) {}

    void pass(const Instruction& instruction) {
        const bool copied =
            instruction.copy && instruction.copy->added == 0 && (holders_ & bit_of(instruction.copy->from)) != 0;
        holders_ &= ~instruction.written;
        if (copied) holders_ |= bit_of(instruction.copy->to);
    }

    void move_to(Register name) { holders_ = bit_of(name); }

    [[nodiscard]] bool lost() const { return home_ && holders_ == 0; }
    [[nodiscard]] bool is_in(std::optional<Register> name) const {
        return name ? (holders_ & bit_of(*name)) != 0 : !home_;
    }
    [[nodiscard]] std::optional<Register> holder() const {
        return is_in(home_) ? home_ : static_cast<Register>(std::countr_zero(holders_));
    }

    /// Which argument this would be for a function that is tail-called here.
    [[nodiscard]] std::optional<Argument> as_argument() const {
        if (!home_) return std::nullopt;
        for (const Argument argument : {Argument::First, Argument::Second, Argument::Third, Argument::Fourth}) {
            if (!lost() && holder() == register_of(argument)) return argument;
        }
        return std::nullopt;
    }

  private:
    std::optional<Register> home_;
    RegisterSet holders_;
};

struct Arguments {
    explicit Arguments(const Signature& signature)
        : pointer(signature.pointer), size(signature.size), count(signature.count) {}

    void follow(const Instruction& instruction) {
        for (TrackedArgument* argument : {&pointer, &size, &count}) argument->pass(instruction);
    }

    /// False if the instruction destroys one of them, or moves the stack pointer by an unknown amount.
    bool pass(const Instruction& instruction) {
        if ((instruction.written & bit_of(kStackPointer)) != 0 && !instruction.stack_growth) return false;
        stack_growth += instruction.stack_growth.value_or(0);
        follow(instruction);
        return !pointer.lost() && !size.lost() && !count.lost();
    }

    /// As `pass`, but the product of the size and the count takes the place of both.
    bool pass_or_multiply(const Instruction& instruction) {
        const auto& product = instruction.product;
        const bool multiplies = product && ((size.is_in(product->left) && count.is_in(product->right)) ||
                                            (size.is_in(product->right) && count.is_in(product->left)));
        if (!multiplies) return pass(instruction);
        pointer.pass(instruction);
        size.move_to(product->to);
        count = TrackedArgument(std::nullopt);
        return !pointer.lost();
    }

    TrackedArgument pointer;
    TrackedArgument size;
    TrackedArgument count;
    std::int64_t stack_growth = 0;
};

// A part of realloc that gets no pointer handles realloc(NULL, n), and one that gets no size handles realloc(p, 0).
std::optional<Signature> signature_after_jump(const Signature& own, const Arguments& arguments) {
    Signature next{own.operation, arguments.pointer.as_argument(), arguments.size.as_argument(),
                   arguments.count.as_argument()};
    const bool lost_pointer = own.pointer && !next.pointer;
    const bool lost_size = (own.size && !next.size) || (own.count && !next.count);
    if (!lost_pointer && !lost_size) return next;
    if (own.operation != Operation::Reallocate || (lost_pointer && lost_size)) return std::nullopt;
    if (lost_size) return Signature{Operation::Free, next.pointer};
    next.operation = Operation::Allocate;
    return next;
}

/// One path through a function that computes its size.
struct SizePath {
    void pass(const Instruction& instruction) {
        frame.pass(instruction);
        address = instruction.next();
        compared = instruction.comparison;
        const auto& copy = instruction.copy;
        const bool is_plus_one =
            copy && (copy->added == 1 || (copy->added == 0 && (plus_one & bit_of(copy->from)) != 0));
        plus_one &= instruction.flow == Flow::Call ? 0 : ~instruction.written;
        if (is_plus_one) plus_one |= bit_of(copy->to);
    }

    std::uint64_t address = 0;
    FrameShape frame;
    std::optional<Instruction::Comparison> compared;  // by the previous instruction
    RegisterSet plus_one = 0;                         // the registers that were last set to another register plus one
};

}  // namespace

Placement placement_at_entry(const Instruction& first, const Signature& signature) {
    return {&first, home_of(signature.pointer), home_of(signature.size), home_of(signature.count)};
}

bool bears_return_probe(const Placement& site, std::uint64_t entry) {
    return HAS_LINK_REGISTER != 0 ? site.instruction->address == entry : site.stack_growth == 0;
}

std::optional<Placement> find_emulated_site(MachineCode& code, std::uint64_t entry, const Signature& signature,
                                            const AddressSet& landings) {
    Arguments arguments(signature);
    const Instruction* instruction = code.at(entry);
    for (int passed = 0; instruction != nullptr && !instruction->emulated; ++passed) {
        if (passed == kMaxInstructions || instruction->flow != Flow::Next ||
            !arguments.pass_or_multiply(*instruction) ||
            (instruction->hides_caller && signature.operation != Operation::Free)) {
            return std::nullopt;
        }
        const auto landing = landings.upper_bound(entry);
        if (landing != landings.end() && *landing <= instruction->next()) return std::nullopt;
        instruction = code.at(instruction->next());
    }
    const std::int64_t growth = arguments.stack_growth;
    if (instruction == nullptr || code.function_at(instruction->address) != code.function_at(entry) ||
        !fits_in_cookie(growth)) {
        return std::nullopt;
    }
    return Placement{instruction, arguments.pointer.holder(), arguments.size.holder(), arguments.count.holder(),
                     static_cast<std::uint32_t>(growth)};
}

std::vector<Placement> find_computed_sizes(MachineCode& code, std::uint64_t entry, std::int64_t max_small_bytes,
                                           const AddressSet& entries) {
    constexpr std::size_t kMaxSearched = 2000;
    const auto size_at = [&](const SizePath& path, const Instruction& instruction) -> std::optional<Register> {
        if (path.compared && path.compared->right == max_small_bytes) return path.compared->left;
        // The first argument is the heap.
        constexpr Register kSize = register_of(Argument::Second);
        if (instruction.flow != Flow::Call || (path.plus_one & bit_of(kSize)) == 0) return std::nullopt;
        const auto callee = code.destination(instruction);
        return callee && !entries.contains(*callee) ? std::optional(kSize) : std::nullopt;
    };
    std::vector<Placement> sites;
    AddressSet seen;
    for (std::vector<SizePath> paths{{entry}}; !paths.empty() && seen.size() < kMaxSearched;) {
        SizePath path = paths.back();
        paths.pop_back();
        const Instruction* instruction = code.at(path.address);
        const std::int64_t growth = path.frame.stack_growth().value_or(-1);
        if (instruction == nullptr || !fits_in_cookie(growth) || !seen.insert(path.address).second) continue;
        if (const auto size = size_at(path, *instruction)) {
            sites.push_back(
                {.instruction = instruction, .size = size, .stack_growth = static_cast<std::uint32_t>(growth)});
            continue;
        }
        path.pass(*instruction);
        if (falls_through(code, *instruction)) paths.push_back(path);
        const auto destination = is_jump(*instruction) ? code.destination(*instruction) : std::nullopt;
        if (!destination || entries.contains(*destination)) continue;
        path.address = *destination;
        paths.push_back(path);
    }
    return sites;
}

std::map<std::uint64_t, Signature> find_tail_calls(MachineCode& code, std::uint64_t entry, const Signature& signature) {
    std::map<std::uint64_t, Signature> callees;
    AddressSet seen;
    for (std::vector paths{std::pair(entry, Arguments(signature))}; !paths.empty();) {
        auto [address, arguments] = paths.back();
        paths.pop_back();
        const Instruction* instruction = code.at(address);
        if (instruction == nullptr || !seen.insert(address).second) continue;
        if (code.function_at(address) != code.function_at(entry)) {
            const auto next = signature_after_jump(signature, arguments);
            if (next) callees.emplace(address, *next);
            continue;
        }
        arguments.follow(*instruction);
        if (falls_through(code, *instruction)) paths.emplace_back(instruction->next(), arguments);
        if (is_jump(*instruction) && instruction->target) paths.emplace_back(*instruction->target, arguments);
    }
    return callees;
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
                   arguments.pointer.is_in(home_of(other.pointer)) && arguments.size.is_in(home_of(other.size)) &&
                   arguments.count.is_in(home_of(other.count));
        }
        instruction = code.at(*next);
    }
    return false;
}

}  // namespace heaptap
