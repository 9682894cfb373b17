#include "binary/unwind/frame_inference.h"

#include <array>
#include <deque>
#include <set>
#include <unordered_set>

#include "binary/unwind/machine_code.h"
#include "system/arch/frame_shape.h"

namespace heaptap {
namespace {

using Flow = Instruction::Flow;

constexpr std::size_t kMaxNameLength = 32;
constexpr std::array<std::string_view, 8> kNeverReturning = {
    "__stack_chk_fail", "__assert_fail", "abort", "exit", "_exit", "_Exit", "longjmp", "pthread_exit"};

class Inference {
  public:
    Inference(const ElfFile& file, const std::vector<AddressRange>& skipped, const SymbolTable& dynamic_symbols,
              const SymbolTable& full_symbols)
        : code_(file, dynamic_symbols, full_symbols), skipped_(&skipped) {
        if (const Elf64_Shdr* text = file.section(".text")) text_ = {text->sh_addr, text->sh_addr + text->sh_size};
        const auto add = [&](const SymbolTable& table, const Elf64_Sym& symbol) {
            const std::string_view name = table.name(symbol, kMaxNameLength);
            if (std::count(kNeverReturning.begin(), kNeverReturning.end(), name) != 0)
                dead_ends_.insert(symbol.st_value);
            // A cold part is entered with its function's frame.
            if (table.name(symbol, 256).find(".cold") == std::string_view::npos) add_function(symbol.st_value);
        };
        for_each_function(dynamic_symbols, full_symbols, add);
    }

    // The first walk finds the functions that have no symbol, so that the second does not fall through into them.
    std::vector<InferredRule> run() {
        walk();
        walk();
        sort_by_start(found_);
        std::vector<InferredRule> rules;
        for (const InferredRule& rule : found_) {
            if (!rules.empty() && rules.back().end == rule.start && rules.back().rule == rule.rule) {
                rules.back().end = rule.end;
            } else {
                rules.push_back(rule);
            }
        }
        return rules;
    }

  private:
    struct Path {
        std::uint64_t address;
        FrameShape frame;
    };

    void add_function(std::uint64_t address) {
        if (find_containing(*skipped_, address) != nullptr || !functions_.insert(address).second) return;
        paths_.push_front({address, {}});
    }

    void walk() {
        found_.clear();
        visited_.clear();
        for (const std::uint64_t address : functions_) paths_.push_back({address, {}});
        while (!paths_.empty()) {
            const Path path = paths_.front();
            paths_.pop_front();
            visit(path);
        }
    }

    void visit(Path path) {
        const auto rule = path.frame.rule();
        if (!rule || !visited_.insert(path.address).second || find_containing(*skipped_, path.address) != nullptr)
            return;
        const Instruction* instruction = code_.at(path.address);
        if (instruction == nullptr) return;
        found_.push_back({{path.address, instruction->next()}, *rule});
        path.frame.pass(*instruction);
        if (instruction->reference && text_.contains(*instruction->reference)) add_function(*instruction->reference);
        const Flow flow = instruction->flow;
        if (instruction->target && (flow == Flow::Call || path.frame.is_empty())) add_function(*instruction->target);
        if (instruction->target && flow != Flow::Call && !functions_.contains(*instruction->target)) {
            paths_.push_front({*instruction->target, path.frame});
        }
        if (functions_.contains(instruction->next())) return;
        if (flow == Flow::Next || flow == Flow::Branch) paths_.push_front({instruction->next(), path.frame});
        // A call might never return, so the code after it is visited last, and only if no jump has reached it.
        if (flow == Flow::Call && !dead_ends_.contains(code_.destination(*instruction).value_or(0))) {
            paths_.push_back({instruction->next(), path.frame});
        }
    }

    MachineCode code_;
    const std::vector<AddressRange>* skipped_;
    AddressRange text_{0, UINT64_MAX};  // read-only data may share a segment with .text
    std::set<std::uint64_t> functions_;
    std::set<std::uint64_t> dead_ends_;
    std::deque<Path> paths_;
    std::unordered_set<std::uint64_t> visited_;
    std::vector<InferredRule> found_;
};

}  // namespace

std::vector<InferredRule> infer_rules(const ElfFile& file, const std::vector<AddressRange>& skipped) {
    return Inference(file, skipped, SymbolTable::read_dynamic(file), SymbolTable::read_full(file)).run();
}

std::vector<InferredRule> infer_c_library_rules(const ElfFile& file, const CallFrames& frames) {
    if (file.dynamic(DT_NEEDED)) return {};
    bool undescribed = false;
    for_each_function(SymbolTable::read_dynamic(file), SymbolTable::read_full(file),
                      [&](const SymbolTable& table, const Elf64_Sym& symbol) {
                          if (table.name(symbol, kMaxNameLength) != "__libc_start_main") return;
                          undescribed = find_containing(frames.descriptions(), symbol.st_value) == nullptr;
                      });
    return undescribed ? infer_rules(file, frames.ranges()) : std::vector<InferredRule>{};
}

}  // namespace heaptap
