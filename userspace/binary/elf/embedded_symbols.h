#pragma once

#include "binary/elf/symbol_table.h"

namespace heaptap {

/// The symbols in `.gnu_debugdata`, where Fedora and RHEL keep those that a stripped file does not export.
SymbolTable read_embedded_symbols(const ElfFile& file);

}  // namespace heaptap
