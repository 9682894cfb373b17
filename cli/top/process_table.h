#pragma once

#include <string>

#include "cli/top/model.h"
#include "cli/top/table.h"

namespace heaptap::top {

/// Whether a process gets a row. The image between a fork and its exec does not, unless it allocated.
bool is_listed(const Process& process);

/// The model must outlive the table.
Table process_table(const Model& model, bool only_ended, const std::string& filter);

}  // namespace heaptap::top
