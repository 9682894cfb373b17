#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_explain(CLI::App& app);

}  // namespace heaptap::cli
