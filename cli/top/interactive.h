#pragma once

#include "base/signals.h"
#include "cli/top/settings.h"
#include "cli/top/source.h"

namespace heaptap::top {

/// Blocks the signals that `run_interactive` acts on.
Signals interactive_signals();

/// Shows the view until the user or a signal ends it, and then stops the source.
void run_interactive(Source& source, const Settings& settings, const Signals& signals);

}  // namespace heaptap::top
