// musl is built with neither unwind data nor frame pointers, so a stack would end at its first musl function, even at
// strdup. Its rules are inferred from what its instructions do to the stack and frame pointers. This does not suit
// other libraries, since it assumes that every imported function returns.
#pragma once

#include <vector>

#include "base/address_range.h"
#include "binary/unwind/call_frames.h"
#include "bpf/unwind/rule.h"

namespace heaptap {

struct InferredRule : AddressRange {
    unwind_rule rule;
};

/// Sorted rules for the code outside `skipped` that is reachable from the file's function symbols.
std::vector<InferredRule> infer_rules(const ElfFile& file, const std::vector<AddressRange>& skipped);

/// The same for the code that `frames` leave out. Empty unless the file holds a C library without unwind data.
std::vector<InferredRule> infer_c_library_rules(const ElfFile& file, const CallFrames& frames);

}  // namespace heaptap
