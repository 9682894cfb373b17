#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_census(CLI::App& app);

}  // namespace heaptap::cli
