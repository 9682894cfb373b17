#include "probes/control_flow.h"

#include <unordered_set>

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr std::size_t kMaxVisited = 50'000;

/// Hands out each address once.
class Worklist {
  public:
    explicit Worklist(std::uint64_t first) { add(first); }

    void add(std::uint64_t address) {
        if (!overflowed() && seen_.insert(address).second) pending_.push_back(address);
    }

    std::optional<std::uint64_t> take() {
        if (pending_.empty()) return std::nullopt;
        const std::uint64_t address = pending_.back();
        pending_.pop_back();
        return address;
    }

    [[nodiscard]] bool overflowed() const { return seen_.size() >= kMaxVisited; }

  private:
    std::unordered_set<std::uint64_t> seen_;
    std::vector<std::uint64_t> pending_;
};

bool falls_through(const MachineCode& code, const Instruction& instruction) {
    if (instruction.flow != Flow::Call) return instruction.flow == Flow::Next || instruction.flow == Flow::Branch;
    // A call that ends a function never returns.
    return code.function_at(instruction.address) == code.function_at(instruction.next());
}

bool is_jump(const Instruction& instruction) {
    return instruction.flow == Flow::Jump || instruction.flow == Flow::Branch;
}

}  // namespace

ControlFlow explore(MachineCode& code, std::uint64_t entry) {
    ControlFlow flow;
    Worklist work(entry);
    while (const auto address = work.take()) {
        const Instruction* instruction = code.at(*address);
        if (instruction == nullptr) {
            flow.decoded = false;
            continue;
        }
        const AddressRange* function = code.function_at(*address);
        if (function != nullptr) work.add(function->start);
        if (function != nullptr ? function->contains(instruction->next()) : falls_through(code, *instruction)) {
            work.add(instruction->next());
        }
        if (instruction->flow == Flow::Return) flow.returns.insert(*address);
        const auto destination = code.destination(*instruction);
        if (destination) flow.destinations.insert(*destination);
        if (!is_jump(*instruction)) continue;
        if (destination) {
            work.add(*destination);
        } else if (code.leaves_file(*instruction)) {
            if (instruction->flow == Flow::Jump) flow.departures.insert(*address);
        } else if (function == code.function_at(entry)) {
            flow.computed_jump = true;
        }
    }
    flow.decoded = flow.decoded && !work.overflowed();
    return flow;
}

bool always_passes_through(MachineCode& code, std::uint64_t entry, const AddressSet& others) {
    Worklist work(entry);
    bool passes = false;
    while (const auto address = work.take()) {
        const Instruction* instruction = code.at(*address);
        if (instruction == nullptr || instruction->flow == Flow::Return) return false;
        const auto destination = code.destination(*instruction);
        const bool arrives = destination && *destination != entry && others.contains(*destination);
        passes = passes || arrives;
        if (is_jump(*instruction) && !arrives) {
            if (!destination) return false;
            work.add(*destination);
        }
        if (falls_through(code, *instruction) && (!arrives || instruction->flow == Flow::Branch)) {
            work.add(instruction->next());
        }
    }
    return passes && !work.overflowed();
}

}  // namespace heaptap
