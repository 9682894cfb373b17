#include "binary/unwind/unwind_table.h"
#include "input.h"

int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
    using namespace heaptap;
    const auto file = fuzz::as_elf(data, size);
    if (!file) return 0;
    const UnwindTable table = read_unwind_table(*file);
    fuzz::require(!table.empty() && table.front().file_offset == 0, "the first row is at offset 0");
    fuzz::require(table.back().rule == RULE_NONE, "the last row has no rule");
    for (std::size_t index = 1; index < table.size(); ++index) {
        fuzz::require(table[index - 1].file_offset < table[index].file_offset, "rows are sorted");
        fuzz::require(table[index - 1].rule != table[index].rule, "neighbours differ");
    }
    return 0;
}
