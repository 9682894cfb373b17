// Which feature works on which kernel and CPU. docs/kernels.md has the same table, and the tests hold both to the
// guests.
#pragma once

#include <optional>
#include <string>

#include "trace/kernel/features.h"

namespace heaptap::cli {

/// The first column is for `here`, which is nothing where heaptap cannot trace.
std::string describe_features(const std::optional<KernelFeatures>& here);

}  // namespace heaptap::cli
