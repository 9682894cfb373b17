#include "binary/unwind/unwind_table.h"

#include "binary/elf/go_functions.h"
#include "binary/unwind/call_frames.h"
#include "binary/unwind/frame_inference.h"
#include "binary/unwind/frame_rules.h"
#include "binary/unwind/second_frame_pointer.h"

namespace heaptap {
namespace {

// Code beyond this many rows gets no rules.
constexpr std::size_t kMaxRows = 4'000'000;
constexpr std::uint64_t kMaxLoaderEntryBytes = 128;
constexpr unwind_rule kNoRule = RULE_NONE;

class TableBuilder {
  public:
    TableBuilder(const ElfFile& file, const CallFrames& frames) : file_(&file), second_frame_pointer_(file, frames) {}

    /// Functions must come in the order of their offsets. `next_step` yields the rules from the function's start.
    template <typename NextStep>
    void add_function(AddressRange range, NextStep next_step) {
        const Elf64_Phdr* code = file_->segment_at(range.start, PF_X);
        if (code == nullptr) return;
        std::uint64_t offset = code->p_offset + (range.start - code->p_vaddr);
        const std::uint64_t end = offset + (range.end - range.start);
        if (offset < rows_.back().file_offset || end < offset || end > UINT32_MAX) return;
        while (offset < end && rows_.size() + 1 < kMaxRows) {
            const FrameInterpreter::Step step = next_step();
            add_row(offset, step.rule);
            const std::uint64_t length = std::min(step.length, end - offset);
            if (step.second_frame_offset) add_calls(offset, range.end - (end - offset), length, step);
            offset += length;
        }
        add_row(offset, kNoRule);
    }

    UnwindTable finish() {
        rows_.shrink_to_fit();
        return std::move(rows_);
    }

  private:
    void add_calls(std::uint64_t offset, std::uint64_t address, std::uint64_t length,
                   const FrameInterpreter::Step& step) {
        for (const InferredRule& call :
             second_frame_pointer_.rules_at_calls({address, address + length}, step.second_frame_offset.value_or(0))) {
            add_row(offset + (call.start - address), call.rule);
            add_row(offset + (call.end - address), step.rule);
        }
    }

    void add_row(std::uint64_t offset, unwind_rule rule) {
        if (rows_.back().file_offset == offset) rows_.pop_back();
        if (rows_.empty() || rows_.back().rule != rule) rows_.push_back({static_cast<std::uint32_t>(offset), rule});
    }

    const ElfFile* file_;
    SecondFramePointer second_frame_pointer_;
    UnwindTable rows_{{0, kNoRule}};
};

// The dynamic loader calls constructors from its entry code, which has no unwind data. The entry point of any other
// library is meaningless, so the loader is recognised as a library with a soname and no dependencies.
std::optional<AddressRange> undescribed_loader_entry(const ElfFile& file, const CallFrames& frames) {
    const std::uint64_t entry = file.header().e_entry;
    if (entry == 0 || file.segment(PT_INTERP) != nullptr || find_containing(frames.descriptions(), entry) != nullptr ||
        file.dynamic(DT_NEEDED) || !file.dynamic(DT_SONAME)) {
        return std::nullopt;
    }
    return AddressRange{entry, entry + kMaxLoaderEntryBytes};
}

// C code and Go's system code run on a different stack from their goroutine's. The frame pointer leads back to it. On
// arm64 a frame record does not give the stack pointer, so the rest of the walk uses frame pointers too.
std::vector<InferredRule> go_rules(const ElfFile& file) {
    const GoFunctions functions(file);
    std::vector<InferredRule> rules;
    for (std::size_t index = 0; index < functions.size(); index++) {
        const GoFunctions::Function function = functions[index];
        const std::string_view name = function.name;
        if (name == "runtime.goexit" || name == "runtime.mstart" || name == "runtime.rt0_go") {
            rules.push_back({function, make_rule(RULE_ROOT, 0, 0)});
        } else if (name == "runtime.asmcgocall" || name == "runtime.systemstack" || HAS_LINK_REGISTER != 0) {
            rules.push_back({function, make_rule(RULE_FRAME_RECORD, 0, 0)});
        }
    }
    sort_by_start(rules);
    return rules;
}

// Sorted rules for code that has no unwind data, or whose unwind data they override.
std::vector<InferredRule> undescribed_rules(const ElfFile& file, const CallFrames& frames) {
    if (file.is_go()) return go_rules(file);
    std::vector<InferredRule> rules = infer_c_library_rules(file, frames);
    if (std::optional<AddressRange> root = undescribed_loader_entry(file, frames)) {
        // The entry code ends where other code is known to begin.
        for (const InferredRule& rule : rules) {
            if (rule.start > root->start) root->end = std::min(root->end, rule.start);
        }
        std::erase_if(rules, [&](const InferredRule& rule) { return rule.contains(root->start); });
        rules.push_back({*root, make_rule(RULE_ROOT, 0, 0)});
        sort_by_start(rules);
    }
    return rules;
}

}  // namespace

UnwindTable read_unwind_table(const ElfFile& file, const ElfFile* debug_file) {
    const CallFrames frames(file, debug_file);
    std::vector<FrameInterpreter> interpreters(frames.commons().begin(), frames.commons().end());
    TableBuilder builder(file, frames);
    const std::vector<InferredRule> others = undescribed_rules(file, frames);
    auto other = others.begin();
    const auto add_others_before = [&](std::uint64_t address) {
        for (; other != others.end() && other->start < address; ++other) {
            builder.add_function({other->start, std::min(other->end, address)}, [&] {
                return FrameInterpreter::Step{other->rule, UINT64_MAX};
            });
        }
    };
    for (const FrameDescription& function : frames.descriptions()) {
        if (file.is_go() && find_containing(others, function.start) != nullptr) continue;
        add_others_before(function.start);
        FrameInterpreter& interpreter = interpreters[function.common];
        interpreter.start(function.instructions);
        builder.add_function(function, [&] { return interpreter.next(); });
    }
    add_others_before(UINT64_MAX);
    return builder.finish();
}

unwind_rule find_rule(const UnwindTable& table, std::uint32_t file_offset) {
    const auto after = std::partition_point(table.begin(), table.end(),
                                            [&](const unwind_row& row) { return row.file_offset <= file_offset; });
    return after == table.begin() ? kNoRule : std::prev(after)->rule;
}

}  // namespace heaptap
