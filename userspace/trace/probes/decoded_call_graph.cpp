#include "trace/probes/decoded_call_graph.h"

#include <utility>

#include "system/arch/frame_shape.h"

namespace heaptap {
namespace {

constexpr std::uint64_t kMaxOutlinedBytes = kMebibyte;

/// One path through a function, with what is known at its end about the arguments of a call.
struct ArgumentPath {
    void pass(const Instruction& instruction) {
        frame.pass(instruction);
        address = instruction.next();
        const auto& copy = instruction.copy;
        const bool copies_size = copy && copy->added == 0 && (size & bit_of(copy->from)) != 0;
        const RegisterSet written = instruction.flow == Instruction::Flow::Call ? kCallClobbers : instruction.written;
        size &= ~written;
        if (copies_size) size |= bit_of(copy->to);
        if ((written & bit_of(register_of(Argument::Fourth))) != 0) fourth_argument = instruction.constant;
        if (instruction.flow == Instruction::Flow::Branch) size_compared_with = std::exchange(compared_with, {});
        if (const auto& comparison = instruction.comparison) {
            compared_with = (size & bit_of(comparison->left)) != 0 ? std::optional(comparison->right) : std::nullopt;
        }
    }

    // The first argument register that holds the size. A copy in a later register is only a leftover.
    [[nodiscard]] std::optional<Argument> size_argument() const {
        for (const Argument argument : {Argument::First, Argument::Second, Argument::Third, Argument::Fourth}) {
            if ((size & bit_of(register_of(argument))) != 0) return argument;
        }
        return std::nullopt;
    }

    std::uint64_t address = 0;
    RegisterSet size = 0;  // the registers that hold the size
    FrameShape frame;
    std::optional<std::int64_t> compared_with;  // since the last branch
    std::optional<std::int64_t> size_compared_with;
    std::optional<std::int64_t> fourth_argument;
};

}  // namespace

std::optional<std::uint64_t> DecodedCallGraph::entry(std::string_view name) {
    const auto found = std::ranges::find_if(
        *entries_, [&](const AllocatorEntry& entry) { return entry.symbol == entry.prefix + std::string(name); });
    if (found == entries_->end()) return std::nullopt;
    const Outline& outline = outline_of(found->address);
    if (outline.returns || outline.callees.size() != 1) return found->address;
    const std::uint64_t next = *outline.callees.begin();
    return std::ranges::count(*entries_, next, &AllocatorEntry::address) != 0 ? next : found->address;
}

std::vector<std::uint64_t> DecodedCallGraph::reachable_from(std::uint64_t function, int depth) {
    std::vector<std::uint64_t> reached{function};
    AddressSet seen{function};
    for (std::size_t next = 0; depth > 0; --depth) {
        for (const std::size_t end = reached.size(); next < end; ++next) {
            for (const std::uint64_t callee : callees_of(reached[next])) {
                if (seen.insert(callee).second) reached.push_back(callee);
            }
        }
    }
    return reached;
}

std::vector<CallSite> DecodedCallGraph::calls_in(std::uint64_t function, Argument size) {
    const AddressRange* own = code_->function_at(function);
    std::vector<CallSite> calls;
    AddressSet seen;
    for (std::vector<ArgumentPath> paths{{function, bit_of(register_of(size))}}; own != nullptr && !paths.empty();) {
        ArgumentPath path = paths.back();
        paths.pop_back();
        const Instruction* instruction = own->contains(path.address) ? code_->at(path.address) : nullptr;
        if (instruction == nullptr || !seen.insert(path.address).second) continue;
        const auto destination = code_->destination(*instruction);
        const AddressRange* callee = destination ? code_->function_at(*destination) : nullptr;
        // A jump with data still on the stack leads to a cold part, not a tail call: no return address is on top.
        const bool is_tail_call = is_jump(*instruction) && path.frame.stack_growth() == 0;
        if (callee != nullptr && callee != own && callee->start == destination &&
            (is_tail_call || instruction->flow == Instruction::Flow::Call)) {
            calls.push_back(
                {callee->start, is_tail_call, path.size_argument(), path.size_compared_with, path.fourth_argument});
        }
        path.pass(*instruction);
        if (is_jump(*instruction) && destination) paths.emplace_back(path).address = *destination;
        if (falls_through(*code_, *instruction)) paths.push_back(path);
    }
    return calls;
}

std::vector<std::uint64_t> DecodedCallGraph::users_of(std::string_view text, std::vector<std::uint64_t> functions) {
    const std::vector<std::uint64_t> copies = contents_->find_string(text);
    std::erase_if(functions, [&](std::uint64_t function) {
        return std::ranges::none_of(copies, [&](std::uint64_t copy) { return uses_constant(function, copy); });
    });
    return functions;
}

// Decodes without MachineCode's cache, to leave its bounded space for the functions that are probed.
const DecodedCallGraph::Outline& DecodedCallGraph::outline_of(std::uint64_t function) {
    const auto [place, is_new] = outlines_.try_emplace(function);
    Outline& outline = place->second;
    const AddressRange* range = code_->function_at(function);
    if (!is_new || range == nullptr || range->start != function) return outline;
    if (range->end - range->start > kMaxOutlinedBytes - outlined_bytes_) return outline;
    outlined_bytes_ += range->end - range->start;
    const ByteBuffer bytes = file_->read_loaded(range->start, range->end - range->start);
    std::size_t offset = 0;
    while (const auto instruction = decode_instruction(ByteSpan(bytes).subspan(offset), function + offset)) {
        offset += instruction->length;
        if (instruction->reference) outline.constants.insert(*instruction->reference);
        if (instruction->constant) outline.constants.insert(static_cast<std::uint64_t>(*instruction->constant));
        outline.returns = outline.returns || instruction->flow == Instruction::Flow::Return;
        if (instruction->target && range->contains(*instruction->target)) continue;
        const auto destination = code_->destination(*instruction);
        const AddressRange* callee = destination ? code_->function_at(*destination) : nullptr;
        if (callee != nullptr) outline.callees.insert(callee->start);
    }
    return outline;
}

}  // namespace heaptap
