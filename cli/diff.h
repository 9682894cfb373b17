#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_diff(CLI::App& app);

}  // namespace heaptap::cli
