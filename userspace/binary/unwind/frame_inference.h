// musl is built with neither unwind data nor frame pointers, so a stack would end at its first function, be that only
// strdup. Its rules are worked out from what its instructions do to the stack and frame pointers. This is not fit
// for other libraries, as it takes every imported function to return.
#pragma once

#include <vector>

#include "base/address_range.h"
#include "binary/unwind/call_frames.h"
#include "bpf/unwind/rule.h"

namespace heaptap {

struct InferredRule : AddressRange {
    unwind_rule rule;
};

/// Sorted rules for the code outside `skipped` that the file's function symbols lead to.
std::vector<InferredRule> infer_rules(const ElfFile& file, const std::vector<AddressRange>& skipped);

/// The same for the code that `frames` leave out. Empty unless the file holds a C library without unwind data.
std::vector<InferredRule> infer_c_library_rules(const ElfFile& file, const CallFrames& frames);

}  // namespace heaptap
