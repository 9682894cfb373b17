#include "system/arch/plt.h"

namespace heaptap {

// No entry moves the stack pointer, so linkers write no expression.
std::optional<int> match_plt_threshold(ByteSpan /*expression*/) { return std::nullopt; }

}  // namespace heaptap
