#pragma once

#include "cli/command.h"

namespace heaptap::cli {

Command add_doctor(CLI::App& app);

}  // namespace heaptap::cli
