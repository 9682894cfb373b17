#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_daemon(CLI::App& app);

}  // namespace heaptap::cli
