// The tables within one process. Each refers to its Detail, which must outlive it.
#pragma once

#include <string>

#include "cli/top/model.h"
#include "cli/top/table.h"

namespace heaptap::top {

enum class Kind : std::uint8_t { Heap, Pages };

Table caller_table(const Detail& detail, Kind kind, const std::string& filter);
Table stack_table(const Detail& detail, Kind kind, RowKey caller, const std::string& filter);
Table frame_table(const Detail& detail, const StackView& stack, const std::string& filter);

}  // namespace heaptap::top
