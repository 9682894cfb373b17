#pragma once

#include <functional>
#include <map>
#include <memory>
#include <optional>

#include "binary/elf/debug_files.h"
#include "binary/elf/symbol_table.h"
#include "binary/symbols/symbolizer.h"
#include "binary/types/dwarf_types.h"
#include "binary/unwind/unwind_table.h"
#include "system/process/mappings.h"

namespace heaptap::looks {

/// The variables, unwind rules and types of a program or library. Addresses are ELF virtual addresses.
class Program {
  public:
    struct Variable : AddressRange {
        std::string_view symbol;
    };

    explicit Program(DebugFiles files);

    /// The address of the file's first byte.
    [[nodiscard]] std::uint64_t base() const { return base_; }
    [[nodiscard]] const Variable* variable_at(std::uint64_t address) const {
        return find_containing(variables_, address);
    }
    /// `offset` is from the start of a thread's variables.
    [[nodiscard]] const Variable* thread_variable_at(std::uint64_t offset) const {
        return find_containing(thread_variables_, offset);
    }
    unwind_rule rule_at(std::uint64_t file_offset);
    std::optional<std::string> function_at(std::uint64_t address);
    DwarfTypes& types();

  private:
    DebugFiles files_;
    std::uint64_t base_ = 0;
    SymbolTable symbols_;
    std::vector<Variable> variables_;
    std::vector<Variable> thread_variables_;
    std::optional<UnwindTable> unwind_table_;
    std::unique_ptr<Symbolizer> symbolizer_;
    std::unique_ptr<DwarfTypes> types_;
};

/// Reads each file once.
class ProgramCache {
  public:
    static constexpr std::size_t kMaxPrograms = 200;

    ProgramCache(std::function<Fd(const Mapping&)> open, DebugSearch search)
        : open_(std::move(open)), search_(std::move(search)) {}

    /// Null if it is no ELF file, or cannot be read.
    Program* find(const Mapping& mapping);

  private:
    std::function<Fd(const Mapping&)> open_;
    DebugSearch search_;
    std::map<std::pair<std::uint64_t, std::string>, std::unique_ptr<Program>> programs_;  // by inode and path
    std::size_t opened_ = 0;
};

}  // namespace heaptap::looks
