#include "trace/probes/control_flow.h"

#include <map>
#include <unordered_set>

#include "heap/allocators/allocator_entries.h"

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr std::size_t kMaxVisited = 50'000;
constexpr int kMaxCallDepth = 2;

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

class PathSearch {
  public:
    PathSearch(MachineCode& code, const Landmarks& landmarks, std::uint64_t own_entry)
        : code_(&code), landmarks_(&landmarks), own_entry_(own_entry) {}

    bool passes_through(std::uint64_t function, int depth) {  // NOLINT(misc-no-recursion): as deep as `depth`
        Worklist work(function);
        bool passes = false;
        while (const auto address = work.take()) {
            const Instruction* instruction = code_->at(*address);
            if (instruction == nullptr || instruction->flow == Flow::Return) return false;
            const bool arrives = instruction->flow != Flow::Next && leads_to_entry(*instruction, depth);
            const bool ends = arrives || (instruction->flow != Flow::Next && leads_to_dead_end(*instruction));
            passes = passes || arrives;
            if (is_jump(*instruction) && !ends) {
                const auto destination = code_->destination(*instruction);
                if (!destination) return false;
                work.add(*destination);
            }
            if (falls_through(*code_, *instruction) && (!ends || instruction->flow == Flow::Branch)) {
                work.add(instruction->next());
            }
        }
        return passes && !work.overflowed();
    }

  private:
    bool leads_to_entry(const Instruction& instruction, int depth) {  // NOLINT(misc-no-recursion): see above
        const auto destination = code_->destination(instruction);
        if (!destination) return is_entry_name(code_->imported_name(instruction));
        if (landmarks_->entries.contains(*destination)) return *destination != own_entry_;
        if (instruction.flow != Flow::Call || depth == 0) return false;
        const auto [answer, is_new] = answers_.try_emplace({*destination, depth}, false);
        if (is_new) answer->second = passes_through(*destination, depth - 1);
        return answer->second;
    }

    bool leads_to_dead_end(const Instruction& instruction) {
        const auto destination = code_->destination(instruction);
        return destination ? landmarks_->never_returning.contains(*destination)
                           : never_returns(code_->imported_name(instruction));
    }

    MachineCode* code_;
    const Landmarks* landmarks_;
    std::uint64_t own_entry_;
    std::map<std::pair<std::uint64_t, int>, bool> answers_;  // by function and depth
};

}  // namespace

bool falls_through(const MachineCode& code, const Instruction& instruction) {
    if (instruction.flow != Flow::Call) return instruction.flow == Flow::Next || instruction.flow == Flow::Branch;
    // A call that ends a function never returns.
    return code.function_at(instruction.address) == code.function_at(instruction.next());
}

bool is_jump(const Instruction& instruction) {
    return instruction.flow == Flow::Jump || instruction.flow == Flow::Branch;
}

std::vector<const Instruction*> instructions_in(MachineCode& code, const AddressRange& function) {
    std::vector<const Instruction*> body;
    for (std::uint64_t address = function.start; address < function.end; address = body.back()->next()) {
        const Instruction* instruction = code.at(address);
        if (instruction == nullptr) break;
        body.push_back(instruction);
    }
    return body;
}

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
        if (instruction->flow == Flow::Return) {
            flow.returns.insert(*address);
            flow.probeable = flow.probeable && !instruction->refused;
        }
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

bool always_passes_through(MachineCode& code, std::uint64_t entry, const Landmarks& landmarks) {
    return PathSearch(code, landmarks, entry).passes_through(entry, kMaxCallDepth);
}

}  // namespace heaptap
