#pragma once

#include "heap/census/runtimes/runtime_finder.h"

namespace heaptap::census {

std::unique_ptr<RuntimeFinder> recognise_v8(const ModuleFile& loaded);
std::unique_ptr<RuntimeFinder> finder_of_node();

}  // namespace heaptap::census
