#pragma once

#include "trace/frames/code_map.h"
#include "trace/frames/image_code.h"

namespace heaptap {

/// `error` is why the mappings could not be read, or 0.
CodeSummary summarise_code(const CodeMap& map, int error);

}  // namespace heaptap
