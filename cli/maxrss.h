#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_maxrss(CLI::App& app);

}  // namespace heaptap::cli
