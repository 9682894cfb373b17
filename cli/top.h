#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_top(CLI::App& app);

}  // namespace heaptap::cli
