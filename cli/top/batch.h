#pragma once

#include <string>

#include "base/signals.h"
#include "cli/top/settings.h"
#include "cli/top/source.h"

namespace heaptap::top {

/// Every process, then the top callers of the traced ones. The overview must hold the sites.
std::string batch_text(const Model& model, const ReportOptions& options);

/// Blocks the signals that end `run_batch`.
Signals batch_signals();

/// Prints until the count or duration is reached, a signal comes, or the source or reader ends; then stops the source.
void run_batch(Source& source, const Settings& settings, const Signals& signals);

}  // namespace heaptap::top
