#pragma once

#include "frames/code_map.h"
#include "frames/image_code.h"

namespace heaptap {

/// `error` is why the mappings could not be read, or 0.
CodeSurvey survey_code(const CodeMap& map, int error);

}  // namespace heaptap
