// Which feature works on which kernel and CPU. The VM tests check this table and its copy in the docs.
#pragma once

#include <optional>
#include <string>

#include "trace/kernel/features.h"

namespace heaptap::cli {

/// The first column describes `here`, which is empty if heaptap cannot trace on this host.
std::string describe_features(const std::optional<KernelFeatures>& here);

}  // namespace heaptap::cli
