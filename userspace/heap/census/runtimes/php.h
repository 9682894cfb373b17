#pragma once

#include "heap/census/runtimes/runtime_finder.h"

namespace heaptap::census {

std::unique_ptr<RuntimeFinder> recognise_php(const ModuleFile& loaded);

}  // namespace heaptap::census
