#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_attach(CLI::App& app);

}  // namespace heaptap::cli
