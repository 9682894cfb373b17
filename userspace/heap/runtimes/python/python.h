#pragma once

#include "heap/runtimes/runtime.h"

namespace heaptap::python {

RuntimeDescription describe(const LoadedRuntime& runtime);

constexpr Runtime kRuntime{
    .mark = "_PyEval_EvalFrameDefault",
    .describe = describe,
    .name = nullptr,
    .note_if_unreadable = "Its stacks have no Python frames: heaptap reads those of CPython 3.9 to 3.15."};

}  // namespace heaptap::python
