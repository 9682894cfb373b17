#include "trace/frames/deferred_walk.h"

#include "binary/unwind/step.h"

struct stack_memory {  // NOLINT(readability-identifier-naming): the name that bpf/unwind/step.h asks for
    const heaptap::StackPieces& pieces;
};

static bool read_stack_word(stack_memory* memory, __u64 address, __u64* word) {
    const std::uint64_t within = address % STACK_PIECE_BYTES;
    const auto piece = memory->pieces.find(address - within);
    if (within % 8 != 0 || piece == memory->pieces.end() || within / 8 >= piece->second.size()) return false;
    *word = piece->second[within / 8];
    return true;
}

namespace heaptap {

void finish_walk(RawStack& stack, unwind_cursor cursor, const StackPieces& pieces, const RegionFinder& find_region) {
    stack_memory memory{pieces};
    for (stack.end = STACK_CONTINUES; stack.end == STACK_CONTINUES;) {
        const std::uint64_t address = cursor_code_address(&cursor);
        const CodeMap::Region* region = find_region(address);
        if (stack.frames.size() >= MAX_FRAMES || region == nullptr) {
            stack.end = stack.frames.size() >= MAX_FRAMES ? STACK_DEPTH_LIMIT : STACK_UNKNOWN_CODE;
            return;
        }
        unwind_rule rule = RULE_NONE;
        if (region->file && region->file->module()) {
            const auto file_offset = static_cast<std::uint32_t>(address - region->start + region->file_offset);
            stack.frames.push_back(make_frame(raw(region->file->module()->id()), file_offset));
            rule = find_rule(region->file->unwind_table(), file_offset);
        } else {
            stack.frames.push_back(FRAME_JIT | address);
        }
        stack.end = unwind_step(&cursor, rule, &memory);
    }
}

}  // namespace heaptap
