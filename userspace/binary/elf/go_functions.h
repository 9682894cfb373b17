#pragma once

#include <optional>

#include "base/address_range.h"
#include "binary/elf/elf_file.h"

namespace heaptap {

/// Go's table of functions and lines (pclntab). The runtime needs it, so it survives `strip`. From Go 1.18.
class GoFunctions {
  public:
    /// Empty for any other file. `file` must outlive it.
    explicit GoFunctions(const ElfFile& file);

    struct Function : AddressRange {
        std::string_view name;
        ByteSpan record;
    };
    struct Call {
        std::string_view function;
        std::string_view file;  // empty if there is no line
        std::uint32_t line = 0;
    };

    [[nodiscard]] std::size_t size() const { return count_; }
    Function operator[](std::size_t index) const;
    [[nodiscard]] std::optional<Function> find(std::uint64_t address) const;
    /// Innermost first: the calls inlined at `address`, then the function itself.
    [[nodiscard]] std::vector<Call> calls_at(const Function& function, std::uint64_t address) const;

  private:
    [[nodiscard]] Call call_at(const Function& function, std::uint64_t offset, std::string_view name) const;
    [[nodiscard]] std::optional<std::uint32_t> value_at(std::uint32_t table, std::uint64_t offset) const;

    std::size_t count_ = 0;
    std::uint64_t text_ = 0;
    std::uint8_t instruction_bytes_ = 1;
    ByteSpan names_;
    ByteSpan files_of_units_;
    ByteSpan file_names_;
    ByteSpan values_;
    ByteSpan functions_;
    ByteSpan function_data_;
    bool is_before_1_20_ = false;
};

}  // namespace heaptap
