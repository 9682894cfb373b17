#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_run(CLI::App& app);

}  // namespace heaptap::cli
