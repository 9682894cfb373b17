#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_report(CLI::App& app);

}  // namespace heaptap::cli
