#include "heap/runtimes/runtime.h"

#include "heap/runtimes/hotspot/hotspot.h"
#include "heap/runtimes/python/python.h"
#include "heap/runtimes/v8/v8.h"

namespace heaptap {

const Runtime& runtime_of_kind(runtime_kind kind) {
    static constexpr std::array<Runtime, kLastRuntime> kRuntimes{python::kRuntime, hotspot::kRuntime, v8::kRuntime};
    return kRuntimes.at(kind - 1);
}

runtime_kind find_runtime(const ElfFile& file) {
    const DefinedSymbols symbols(file);
    for (int kind = RUNTIME_NONE + 1; kind <= kLastRuntime; kind++) {
        if (symbols.find(runtime_of_kind(static_cast<runtime_kind>(kind)).mark)) return static_cast<runtime_kind>(kind);
    }
    return RUNTIME_NONE;
}

}  // namespace heaptap
