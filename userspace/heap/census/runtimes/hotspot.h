#pragma once

#include "heap/census/runtimes/runtime_finder.h"

namespace heaptap::census {

/// ZGC keeps the heap in a file of this name.
constexpr std::string_view kZgcHeapFile = "/memfd:java_heap";

std::unique_ptr<RuntimeFinder> recognise_hotspot(const ModuleFile& loaded);
/// For a JVM whose library cannot be opened. It finds only the heap of ZGC.
std::unique_ptr<RuntimeFinder> finder_without_libjvm();

}  // namespace heaptap::census
