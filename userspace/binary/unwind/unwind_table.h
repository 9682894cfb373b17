#pragma once

#include <vector>

#include "binary/elf/elf_file.h"
#include "bpf/unwind/rule.h"

namespace heaptap {

/// Rows sorted by file offset, no two neighbours with the same rule. The first row is at offset 0, and RULE_NONE rows
/// cover the gaps between functions and whatever follows the last.
using UnwindTable = std::vector<unwind_row>;

/// Flattens `.eh_frame` and `.debug_frame`, and infers the rules of musl, which has neither.
/// Damaged or oversized data yields fewer rows, never an error.
UnwindTable read_unwind_table(const ElfFile& file, const ElfFile* debug_file = nullptr);

unwind_rule find_rule(const UnwindTable& table, std::uint32_t file_offset);

}  // namespace heaptap
